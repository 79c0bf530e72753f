import pytest


@pytest.fixture(scope="module")
def session(request, open_module_session):
    """A read-only session on the `FILES` of the test module, which maps paths to their text."""
    return open_module_session(request.module.FILES)
