"""TLS and SASL on a real broker."""

from contextlib import ExitStack

from scripts.devtools.certificates import Authority
from tests.shipper.following import UserLog
from tests.worker.pool import refusal


def sasl(kafka, **changes):
    return {
        "brokers": kafka.security.sasl_brokers,
        "kafka_security_protocol": "SASL_SSL",
        "kafka_ca_file": kafka.security.ca_file,
        "kafka_username": kafka.security.username,
    } | changes


def mutual_tls(kafka, **changes):
    return {
        "brokers": kafka.security.ssl_brokers,
        "kafka_security_protocol": "SSL",
        "kafka_ca_file": kafka.security.ca_file,
        "kafka_cert_file": kafka.security.cert_file,
        "kafka_key_file": kafka.security.key_file,
    } | changes


def ship_and_work(pool, shipper_settings, worker_settings):
    """All that the two print, with the Kafka clients' own logging on."""
    log = UserLog(pool.logs / "job.log")
    log.write(5)
    with (
        pool.worker(debug=1, **worker_settings) as worker,
        pool.shipper("--once", debug=1, **shipper_settings) as shipper,
    ):
        assert shipper.wait() == 0
        ended = {"completed": 5}
        worker.wait_until(lambda: pool.counters().get("runs_ended") == ended, "the runs")
        assert worker.stop() == 0
        return worker.output() + shipper.output()


def test_scram_over_tls_with_the_password_in_a_file_or_the_environment(pool, kafka, tmp_path):
    password, file = kafka.security.password, tmp_path / "password"
    file.write_text(password + "\n")
    output = ship_and_work(
        pool,
        sasl(kafka, kafka_password=password, kafka_sasl_mechanism="SCRAM-SHA-256"),
        sasl(kafka, kafka_password_file=file),
    )
    assert "SCRAM" in output
    assert password not in output


def test_mutual_tls(pool, kafka):
    output = ship_and_work(pool, mutual_tls(kafka), mutual_tls(kafka))
    assert "PRIVATE KEY" not in output


def test_each_mistake_is_named(pool, kafka, tmp_path):
    right, other_ca = kafka.security.password, Authority(tmp_path).ca_file
    wrong_password = sasl(kafka, kafka_password="hunter2")
    wrong_ca = sasl(kafka, kafka_password=right, kafka_ca_file=other_ca)
    no_certificate = mutual_tls(kafka, kafka_cert_file="", kafka_key_file="")
    mistakes = [
        (pool.shipper(**wrong_password), "refused the login of 'poolwatch'"),
        (pool.worker(**wrong_password), "refused the login of 'poolwatch'"),
        (pool.shipper(**wrong_ca), "is not trusted"),
        (pool.worker(listen="127.0.0.1:0", **wrong_ca), "check kafka.ca_file"),
        (pool.shipper(**no_certificate), "kafka.cert_file"),
        (pool.shipper(**mutual_tls(kafka, brokers=kafka.brokers)), "kafka.security_protocol"),
        (pool.shipper(brokers=kafka.security.sasl_brokers), "kafka.security_protocol"),
        (pool.shipper(**sasl(kafka)), "kafka.password_file or POOLWATCH_KAFKA_PASSWORD"),
    ]
    with ExitStack() as stack:
        for process, _ in mistakes:  # Side by side, as some wait for a time-out.
            stack.enter_context(process)
        for process, expected in mistakes:
            line = refusal(process)
            assert expected in line
            assert right not in line
            assert "hunter2" not in line
