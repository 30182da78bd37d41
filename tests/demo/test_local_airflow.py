from airflow_provider_healthcheck.demo.local_airflow import LocalAirflow


def test_no_password_can_be_taken_for_an_option(tmp_path):
    passwords = {LocalAirflow(tmp_path, port=1).password for _ in range(500)}
    assert len(passwords) == 500
    assert all(password.isalnum() for password in passwords)
