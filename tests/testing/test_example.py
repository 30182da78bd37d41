"""The tests that the manual shows."""

from tests.support.in_process import load_example

globals().update({name: value for name, value in load_example("tests/test_one_loader").items() if name[0] != "_"})
