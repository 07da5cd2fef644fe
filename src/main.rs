use std::process::ExitCode;

fn main() -> ExitCode {
    git_culprit::main()
}
