import pytest


@pytest.fixture
def role(sql):
    name = f"App's role {sql('SELECT current_database() AS name')[0]['name']}"
    sql(f'CREATE ROLE "{name}"')
    yield name
    sql(f'DROP OWNED BY "{name}"; DROP ROLE "{name}"')
