from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
import requests
from pydantic import BaseModel

from airflow_provider_healthcheck.data.outbox.layout import Document
from airflow_provider_healthcheck.data.outbox.senders import through_function
from airflow_provider_healthcheck.data.user_values import encode_json
from tests.support.receiver import Receiver

BATCH = [Document("k1", 1, msgspec.Raw(b'"a"'))]


def test_a_function_gets_the_key_only_where_it_has_a_place_for_it():
    calls = []
    for function in [
        lambda document, token: calls.append((document, token)),
        lambda document, timeout=5, *, key=None: calls.append((timeout, key)),
        lambda document, timeout=5: calls.append((document, timeout)),
        calls.append,
    ]:
        through_function(function, in_batches=False)(BATCH)
    assert calls == [("a", "k1"), (5, "k1"), ("a", 5), "a"]


async def never_awaited(document):
    pass


def never_iterated(document):
    yield


@pytest.mark.parametrize("function", [never_awaited, never_iterated, lambda document: False])
def test_a_result_that_only_looks_like_success_acknowledges_nothing(function):
    with pytest.raises((TypeError, RuntimeError), match="python_callable"):
        through_function(function, in_batches=False)(BATCH)


@pytest.mark.parametrize("wrap", [lambda future: future, lambda future: [future]], ids=["one", "several"])
def test_a_send_that_fails_in_the_background_acknowledges_nothing(wrap):
    def publish():
        raise ConnectionResetError

    with ThreadPoolExecutor(1) as pool, pytest.raises(ConnectionResetError):
        through_function(lambda document: wrap(pool.submit(publish)), in_batches=False)(BATCH)


def test_a_returned_response_with_an_error_status_acknowledges_nothing():
    with Receiver(lambda request: 503) as receiver:
        url = f"http://127.0.0.1:{receiver.connection['port']}"
        with pytest.raises(requests.HTTPError, match="503"):
            through_function(lambda document: requests.post(url, json=document, timeout=60), in_batches=False)(BATCH)


def test_models_and_numbered_keys_are_encoded_with_their_fields_in_order():
    class Order(BaseModel):
        total: int

    assert encode_json({"z": Order(total=1), 2: None}) == b'{"z":{"total":1},"2":null}'
