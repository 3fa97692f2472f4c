def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="add new members to tests/api's records")
