from tests.imports.conftest import importer  # noqa: F401
