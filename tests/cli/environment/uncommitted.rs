#[test]
fn an_edited_test_is_carried_whether_or_not_the_command_names_it() {
    let (sandbox, ids) = with_new_case();
    // An edit to the code under test must stay out, though the command names that too.
    sandbox.write("app.sh", "false\n");
    for name in ["tests/test_calc.sh::test_new", "tests"] {
        let result = search(&sandbox, &ids[0], &[RUNNER, name, "app.sh"]).blames(&ids[CULPRIT]);
        assert_eq!(
            sentences(&result, "adapted"),
            "Your change to tests/test_calc.sh is carried to every commit."
        );
    }
}
