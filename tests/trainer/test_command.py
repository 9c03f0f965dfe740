import pytest

from tests.support.files.churn import write_churn
from tests.support.running.command import driftkeel


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--token-file", "absent"), "absent: No such file"),
        (("--estimator", "builtins:dict"), "fit and predict_proba"),
        (("--exporter", "localhost"), "--exporter: not an HTTP address"),
        (("--models", "token/models"), "--models: token/models"),
    ],
)
def test_a_wrong_call_says_why(tmp_path, words, message):
    write_churn(tmp_path)
    result = driftkeel("trainer", *words, cwd=tmp_path)
    assert result.returncode == 2
    assert message in result.stderr


def test_it_does_not_start_without_a_token(tmp_path):
    write_churn(tmp_path)
    config = tmp_path / "driftkeel.yml"
    config.write_text(config.read_text().replace("api: {token_file: token}", ""))
    assert "api.token_file is missing" in driftkeel("trainer", cwd=tmp_path).stderr
