"""Two `onefold serve`, each with a data folder of its own, on one database."""

import shutil

from tests.e2e.processes import eventually


def test_a_file_that_is_uploaded_to_one_server_is_imported_by_another(machine, database_url, tmp_path):
    content = b"First Name,Email\nAda,ada@example.com\n"
    with machine.serve(tmp_path / "first", ONEFOLD_DATABASE_URL=database_url) as first:
        (tmp_path / "second").mkdir()
        shutil.copy(tmp_path / "first" / "secret.key", tmp_path / "second")
        with machine.serve(tmp_path / "second", ONEFOLD_DATABASE_URL=database_url) as second:
            upload = "/v1/imports/" + second.api.post("/v1/imports", {"filename": "a.csv", "size": len(content)})["id"]
            second.api.send("PUT", f"{upload}/parts/1", content, headers={"Content-Type": "application/octet-stream"})
        first.api.post(f"{upload}/run")
        eventually(lambda: first.api.get(upload)["status"] != "running")
        assert first.api.get(upload)["status"] == "succeeded"
        assert [each["first_name"] for each in first.api.get("/v1/contacts")["data"]] == ["Ada"]


def test_a_server_with_another_key_is_refused_before_any_secret_is_stored(machine, database_url, tmp_path):
    second = "serve", "--port", 0, "--data", tmp_path / "second"
    with machine.serve(tmp_path / "first", ONEFOLD_DATABASE_URL=database_url):
        assert "secret.key is missing, or is not the key" in machine.refusal(*second, ONEFOLD_DATABASE_URL=database_url)
        assert not (tmp_path / "second" / "secret.key").exists()
        (tmp_path / "second" / "secret.key").write_text("another key")
        assert "secret.key is missing, or is not the key" in machine.refusal(*second, ONEFOLD_DATABASE_URL=database_url)
