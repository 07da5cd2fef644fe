# When an earlier stage fails on the default branch, finds the commit and its merge request.
# The job's image needs git, git-culprit and your build tools.
culprit:
  stage: .post
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: on_failure
  timeout: 1h
  script:
    - >-
      git culprit run --descend --deepen --max-time 45m --state-dir .culprit-state
      --report culprit.html --report culprit.md --report culprit.xml
      --build make -- make test
  # ambiguous, merge-base-bad, no-change and inconclusive are answers too.
  allow_failure:
    exit_codes: [2, 3, 5, 6]
  # Retrying the job carries on where the time ran out.
  cache:
    key: culprit-$CI_COMMIT_SHA
    paths: [.culprit-state]
    when: always
  artifacts:
    when: always
    paths: [culprit.html, culprit.md]
    reports:
      junit: culprit.xml
