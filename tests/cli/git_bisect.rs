//! Taking over from `git bisect`: each search here is also run by git, and must end as git's does.

use std::collections::BTreeSet;

use crate::support::{Ran, STEADY, Sandbox, flaky};

/// Runs `git bisect` commands, which may end with a verdict and so with any status.
fn set_up(sandbox: &Sandbox, ids: &[String], commands: &str) {
    sandbox.git(&["bisect", "reset"]);
    for command in commands.split(';') {
        let id = |word| str::parse::<usize>(word).map_or(word, |n| &ids[n]);
        let words = command.split_whitespace().map(id);
        Ran::of(sandbox.command("git").arg("bisect").args(words));
    }
}

/// The commits that git's output blames: one, or several if it cannot tell.
fn blamed_by_git(output: &str) -> BTreeSet<&str> {
    match output.split_once("could be any of:") {
        Some((_, list)) => list.lines().filter(|line| line.len() == 40).collect(),
        None => {
            let verdicts = output
                .lines()
                .filter_map(|line| line.split_once(" is the first "));
            verdicts.map(|(id, _)| id).collect()
        }
    }
}

/// Searches with git and then with us, from the same `commands`, in which numbers stand for
/// commits. Returns the exit status and the numbers of the commits that both blame.
#[track_caller]
fn agree(sandbox: &Sandbox, ids: &[String], commands: &str, probe: &str) -> (i32, Vec<usize>) {
    sandbox.script("../probe", probe);
    set_up(sandbox, ids, commands);
    let run_git = || Ran::of(sandbox.command("git").args(["bisect", "run", "../probe"]));
    // git stops, with status 0 and no verdict, each time that it comes to another merge base.
    let is_over = |git: &Ran| git.status != Some(0) || git.stdout.contains(" is the first ");
    let git = std::iter::repeat_with(run_git)
        .take(10)
        .find(is_over)
        .unwrap();
    set_up(sandbox, ids, commands);
    let ours = sandbox.culprit(&[
        "run",
        "--json",
        "--seed",
        "1",
        "--build-cost",
        "1",
        "../probe",
    ]);
    let context = format!("{commands}\n{probe}\n{git:#?}\n{}", ours.stdout);
    assert_eq!(ours.status, git.status, "{context}");

    let result = ours.json();
    let blamed = match result["verdict"].as_str() {
        Some("ambiguous") => result["candidates"].as_array().unwrap().as_slice(),
        _ => std::slice::from_ref(&result["culprit"]),
    };
    let blamed: BTreeSet<&str> = blamed.iter().filter_map(|one| one["id"].as_str()).collect();
    assert_eq!(blamed, blamed_by_git(&git.stdout), "{context}");
    let numbers = (0..ids.len()).filter(|&n| blamed.contains(ids[n].as_str()));
    (ours.status.unwrap(), numbers.collect())
}

fn graph(parents: &[&[usize]], culprit: usize) -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::new();
    let parents: Vec<Vec<usize>> = parents.iter().map(|parents| parents.to_vec()).collect();
    let ids = sandbox.import(&parents, culprit);
    (sandbox, ids)
}

/// A probe that cannot test the commits whose numbers match a shell pattern.
fn skipping(pattern: &str) -> String {
    format!("case $(cat n) in {pattern}) exit 125; esac; {STEADY}")
}

#[test]
fn the_session_is_left_as_git_would_leave_it() {
    let (sandbox, ids) = Sandbox::line(12, 7);
    sandbox.git(&["tag", "-a", "-m", "note", "v1", &ids[0]]);
    sandbox.script(
        "check.sh",
        &format!("test -e data || exit 255; {}", flaky(0, 60)),
    );
    sandbox.write("data", "");
    sandbox.git(&["bisect", "start", "HEAD", "v1"]);
    let ran = sandbox.culprit(&["run", "--seed", "1", "--build-cost", "1", "./check.sh"]);
    let verdict = format!("{} is the first bad commit", ids[7]);
    ran.expect(0).says(&verdict);
    assert_eq!(sandbox.git(&["rev-parse", "refs/bisect/bad"]), ids[7]);

    let logs = [
        sandbox.git(&["bisect", "log"]),
        sandbox.culprit(&["log"]).stdout,
    ];
    sandbox.git(&["bisect", "reset"]);
    assert_eq!(
        sandbox.git(&["status", "-sb"]),
        "## main\n?? check.sh\n?? data"
    );
    assert_eq!(sandbox.git(&["for-each-ref"]).lines().count(), 2);
    for log in logs {
        assert!(
            log.contains(&format!("# first bad commit: [{}]", ids[7])),
            "{log}"
        );
        sandbox.write("../log", log.replace('\n', "\r\n"));
        let replayed = sandbox.git(&["bisect", "replay", "../log"]);
        assert_eq!(blamed_by_git(&replayed), [ids[7].as_str()].into());
        sandbox.git(&["bisect", "reset"]);
        sandbox
            .culprit(&["replay", "../log"])
            .expect(0)
            .says(&verdict);
    }
}

#[test]
fn any_way_of_starting() {
    let (sandbox, ids) = Sandbox::line(7, 3);
    for commands in [
        "start; good 0; bad 7",
        "start 7 0 1; bad 5",
        "start; new 7; old 0",
        "start --term-old=fast --term-new=slow 7 0",
    ] {
        assert_eq!(agree(&sandbox, &ids, commands, STEADY), (0, vec![3]));
    }
    sandbox
        .culprit(&["status"])
        .says("is the first slow commit");
    assert_eq!(sandbox.git(&["rev-parse", "refs/bisect/slow"]), ids[3]);
    assert_eq!(agree(&sandbox, &ids, "start 3 0", STEADY), (0, vec![3]));
}

#[test]
fn arguments_reach_the_probe_untouched() {
    let (sandbox, ids) = Sandbox::line(3, 2);
    sandbox.script(
        "../probe",
        &format!("printf '<%s>' \"$@\" > ../arguments; {STEADY}"),
    );
    set_up(&sandbox, &ids, "start 3 0");
    sandbox
        .culprit(&["run", "../probe", "--", "--json", "a b", "--good"])
        .expect(0);
    assert_eq!(sandbox.read("../arguments"), "<--><--json><a b><--good>");
}

#[test]
fn statuses_126_and_127_can_mean_bad() {
    let (sandbox, ids) = Sandbox::line(4, 2);
    for status in [126, 127] {
        let probe = format!("{STEADY} || exit {status}");
        assert_eq!(agree(&sandbox, &ids, "start 4 0", &probe), (0, vec![2]));
    }
}

#[test]
fn a_probe_that_cannot_run_or_aborts_blames_nobody() {
    let (sandbox, ids) = Sandbox::line(4, 2);
    sandbox.write("plain.sh", "true");
    for probe in [
        "./plain.sh",
        "./absent.sh",
        "exit 128",
        "exit 255",
        "test $(cat n) = 0 && exit 255; exit 127",
    ] {
        set_up(&sandbox, &ids, "start 4 0");
        let ran = sandbox.culprit(&["run", probe]);
        assert!(matches!(ran.status, Some(1 | 7)), "{probe}: {ran:#?}");
        assert!(!ran.stdout.contains("is the first"));
        assert_eq!(sandbox.git(&["rev-parse", "refs/bisect/bad"]), ids[4]);
    }
}

#[test]
fn skipped_commits() {
    let (sandbox, ids) = Sandbox::line(7, 4);
    let agree = |commands, probe: &str| agree(&sandbox, &ids, commands, probe);
    assert_eq!(agree("start 7 0", &skipping("[126]")), (0, vec![4]));
    assert_eq!(agree("start 7 0", &skipping("3")), (2, vec![3, 4]));
    assert_eq!(agree("start 7 0", &skipping("[45]")), (2, vec![4, 5, 6]));
    assert_eq!(
        agree("start 7 0", &skipping("[1-6]")),
        (2, (1..=7).collect())
    );
    assert_eq!(agree("start 7 0; skip 2 3", STEADY), (2, vec![2, 3, 4]));
    assert_eq!(
        agree("start 7 0; skip main~6..main~4 6", STEADY),
        (2, vec![2, 3, 4])
    );
    assert_eq!(agree("start 7 0", &skipping("[07]")), (0, vec![4]));
}

#[test]
fn unlike_git_it_takes_no_end_on_trust() {
    let (sandbox, ids) = Sandbox::line(4, 4);
    for (probe, status) in [
        ("true", 5),
        ("false", 5),
        ("exit 125", 4),
        (&skipping("4"), 2),
    ] {
        set_up(&sandbox, &ids, "start 4 0");
        sandbox
            .culprit(&["run", "--deterministic", probe])
            .expect(status);
    }
}

#[test]
fn a_good_commit_on_a_side_branch() {
    // 0 - 1 - 4 - 5 - 6, and 2 - 3 forks from 1.
    let fork: [&[usize]; 7] = [&[], &[0], &[1], &[2], &[1], &[4], &[5]];
    let (sandbox, ids) = graph(&fork, 5);
    let agree = |probe: &str| agree(&sandbox, &ids, "start 6 3", probe);
    assert_eq!(agree(STEADY), (0, vec![5]));
    assert_eq!(agree(&skipping("1")), (0, vec![5]));
    assert_eq!(agree("grep -q '[023]' n"), (3, vec![]));
}

#[test]
fn several_merge_bases() {
    // 3 and 5 both merge 1 and 2.
    let (sandbox, ids) = graph(&[&[], &[0], &[0], &[1, 2], &[2], &[4, 1], &[5]], 4);
    let agree = |probe: &str| agree(&sandbox, &ids, "start 6 3", probe);
    assert_eq!(agree(STEADY), (0, vec![4]));
    assert_eq!(agree("grep -q '[013]' n"), (3, vec![]));
}

#[test]
fn first_parent_tests_only_the_mainline() {
    let (sandbox, ids) = graph(&[&[], &[0], &[1], &[0], &[3, 2], &[4]], 1);
    assert_eq!(agree(&sandbox, &ids, "start 5 0", STEADY), (0, vec![1]));
    let probe = format!("grep -q '[12]' n && exit 255; {STEADY}");
    assert_eq!(
        agree(&sandbox, &ids, "start --first-parent 5 0", &probe),
        (0, vec![4])
    );
}

#[test]
fn paths_restrict_the_suspects() {
    let mut sandbox = Sandbox::new();
    let commit = |(n, file): (usize, &&str)| {
        sandbox.write(file, n.to_string());
        sandbox.commit("change")
    };
    let files = [
        "a/f", "a/f", "b/f", "a/f", "bug", "b/f", "a/f", "b/f", "a/f",
    ];
    let ids: Vec<String> = files.iter().enumerate().map(commit).collect();
    assert_eq!(
        agree(&sandbox, &ids, "start 8 0 -- a", "test $(cat a/f) -lt 6"),
        (0, vec![6])
    );
    assert_eq!(
        agree(&sandbox, &ids, "start 8 0 -- a bug", STEADY),
        (0, vec![4])
    );

    set_up(&sandbox, &ids, "start 8 0 -- bug");
    sandbox.dir = sandbox.dir.join("a");
    sandbox
        .culprit(&["run", "--json", "test ! -e ../bug"])
        .blames(&ids[4]);
    let nothing = sandbox.search(&ids[0], &["--bad", &ids[8], "--path", "none", STEADY]);
    nothing.expect(4);
}

#[test]
fn no_checkout_works_where_a_tree_is_damaged_and_in_a_bare_repository() {
    let (mut sandbox, ids) = Sandbox::line(6, 4);
    sandbox.git(&["clone", "-q", "--bare", ".", "../bare"]);
    sandbox.write("lost/f", "lost");
    let mut all = [ids.clone(), vec![sandbox.commit("damaged")]].concat();
    let tree = sandbox.git(&["rev-parse", "HEAD:lost"]);
    all.push(sandbox.commit("damaged too"));
    sandbox.git(&["rm", "-qr", "lost"]);
    sandbox.commit("whole again");
    std::fs::remove_file(
        sandbox
            .dir
            .join(format!(".git/objects/{}/{}", &tree[..2], &tree[2..])),
    )
    .unwrap();
    set_up(&sandbox, &all, "start --no-checkout 8 0");
    let is_whole = "git ls-tree -r BISECT_HEAD || exit 1";
    sandbox
        .culprit(&["run", "--json", is_whole])
        .blames(&all[7]);
    assert_eq!(sandbox.git(&["status", "-sb"]), "## main");

    sandbox.dir = sandbox.outside("bare");
    let probe = "! git cat-file -e BISECT_HEAD:bug";
    assert_eq!(agree(&sandbox, &ids, "start 6 0", probe), (0, vec![4]));
}

#[test]
fn uncommitted_edits_travel_with_the_search() {
    let sandbox = Sandbox::new();
    sandbox.write("settings", "usual");
    let mut ids = vec![sandbox.commit("0"), sandbox.commit("1")];
    sandbox.write("bug", "");
    ids.extend([sandbox.commit("2"), sandbox.commit("3")]);
    sandbox.write("settings", "mine");
    let probe = format!("grep -q mine settings || exit 255; {STEADY}");
    assert_eq!(agree(&sandbox, &ids, "start 3 0", &probe), (0, vec![2]));
    assert_eq!(sandbox.read("settings"), "mine");
}

#[test]
fn random_graphs_give_gits_answer() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut compared = 0;
    while compared < 12 {
        let last = random.usize(6..30);
        let mut parents = vec![vec![]];
        for n in 1..=last {
            let count = [1, 1, 2, 2, 3][random.usize(..5)];
            parents.push(random.choose_multiple(n.saturating_sub(5)..n, count));
            random.shuffle(&mut parents[n]);
        }
        let mut ancestors: Vec<BTreeSet<usize>> = Vec::new();
        for (n, parents) in parents.iter().enumerate() {
            let inherited = parents.iter().flat_map(|&parent| ancestors[parent].clone());
            ancestors.push(inherited.chain([n]).collect());
        }
        let culprit = *random
            .choice(&Vec::from_iter(ancestors[last].clone()))
            .unwrap();
        let good = (0..last).filter(|&n| !ancestors[n].contains(&culprit));
        let count = random.usize(1..=2);
        let good = random.choose_multiple(good, count);
        let is_suspect = |n: &&usize| good.iter().all(|&good| !ancestors[good].contains(n));
        if good.is_empty() || ancestors[last].iter().filter(is_suspect).count() < 3 {
            continue;
        }
        let sandbox = Sandbox::new();
        let ids = sandbox.import(&parents, culprit);
        let good: Vec<String> = good.iter().map(usize::to_string).collect();
        let commands = format!("start {last} {}", good.join(" "));
        assert_eq!(
            agree(&sandbox, &ids, &commands, STEADY),
            (0, vec![culprit]),
            "{parents:?}"
        );
        compared += 1;
    }
}

#[test]
fn a_later_git_bisect_gets_no_marks_from_an_earlier_search() {
    let (sandbox, ids) = Sandbox::line(12, 5);
    set_up(&sandbox, &ids, "start 12 0");
    sandbox.culprit(&["run", "--json", STEADY]).blames(&ids[5]);
    set_up(&sandbox, &ids, "start 12 0");
    let log = sandbox.git(&["bisect", "log"]);
    sandbox
        .culprit(&["resume", "--json", "--confidence", "99.9%"])
        .blames(&ids[5]);
    assert_eq!(sandbox.git(&["bisect", "log"]), log);
}

#[test]
fn a_pin_is_the_copy_of_the_new_end_and_not_of_the_commit_under_test() {
    let (sandbox, mut ids) = Sandbox::line(12, 5);
    sandbox.write("check.sh", STEADY);
    ids.push(sandbox.commit("Add a check"));
    set_up(&sandbox, &ids, "start 13 0");
    let ran = sandbox.culprit(&["run", "--json", "--pin", "check.sh", "sh", "check.sh"]);
    assert!(!ran.stderr.contains("has changed"));
    ran.blames(&ids[5]);
}

#[test]
fn a_search_with_its_own_old_end_takes_the_new_end_and_a_pinned_folder_from_the_bisect() {
    let (sandbox, ids) = Sandbox::line(1, 9);
    sandbox.write("checks/old.sh", "test -e feature");
    sandbox.write("feature", "");
    let good = sandbox.commit("Add a feature");
    (0..6).for_each(|_| drop(sandbox.commit("chore")));
    sandbox.git(&["rm", "-q", "feature", "checks/old.sh"]);
    sandbox.write("checks/new.sh", STEADY);
    sandbox.commit("Drop the feature");
    sandbox.write("bug", "");
    let culprit = sandbox.commit("Break it");
    set_up(&sandbox, &ids, &format!("start main {good}"));
    let probe = "for check in checks/*; do sh $check || exit; done";
    sandbox
        .search(&good, &["--pin", "checks", probe])
        .blames(&culprit);
}
