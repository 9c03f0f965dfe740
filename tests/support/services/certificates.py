"""A certificate authority of the test's own, and a web config that uses it."""

import bcrypt
import trustme
import yaml

PASSWORD = "pässword: 1"


def issue(folder, authority=None):
    """Write ca.crt, and the certificates and keys of a server on loopback and of a client."""
    authority = authority or trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.crt")
    for name, host in (("server", "127.0.0.1"), ("client", "client.test")):
        certificate = authority.issue_cert(host)
        certificate.cert_chain_pems[0].write_to_path(folder / f"{name}.crt")
        certificate.private_key_pem.write_to_path(folder / f"{name}.key")


def hashed(password):
    """As htpasswd writes it."""
    return bcrypt.hashpw(password.encode(), bcrypt.gensalt(4)).decode().replace("$2b$", "$2y$")


def write_web_config(folder, password=PASSWORD, clients=False):
    tls = {"cert_file": "server.crt", "key_file": "server.key"}
    tls |= {"client_auth_type": "RequireAndVerifyClientCert", "client_ca_file": "ca.crt"} if clients else {}
    web = {"tls_server_config": tls, "basic_auth_users": {"ana": hashed(password)}}
    (folder / "web.yml").write_text(yaml.safe_dump(web))
    return folder / "web.yml"
