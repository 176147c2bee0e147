from tests.workflows.test_risk import command, model  # noqa: F401
