import pytest
import requests

from driftkeel.training.saved_model import load_model
from tests.support.churn import write_churn
from tests.support.command import DRIFTKEEL, driftkeel
from tests.support.services.servers import free_port, running, wait_for


def test_the_exporters_request_ends_in_a_promoted_model(tmp_path):
    exporter, trainer = (f"127.0.0.1:{free_port()}" for _ in range(2))
    write_churn(tmp_path, f"http://{trainer}")
    train = [*DRIFTKEEL, "trainer", "--listen", trainer, "--exporter", f"http://{exporter}"]
    serve = [*DRIFTKEEL, "serve", "--listen", exporter]

    def listed(kind):
        return requests.get(f"http://{exporter}/api/v1/{kind}", timeout=10).json()[kind]

    with (
        running(train, tmp_path / "trainer.log", f"http://{trainer}/-/healthy", cwd=tmp_path) as process,
        running(serve, tmp_path / "exporter.log", f"http://{exporter}/-/ready", cwd=tmp_path),
    ):
        model = wait_for(lambda: load_model(tmp_path / "state" / "models", "churn"))
        wait_for(lambda: [verdict["version"] for verdict in listed("models")] == [model.version])
        wait_for(lambda: [request["state"] for request in listed("retrains")] == ["promoted"])
    assert process.returncode == 0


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
