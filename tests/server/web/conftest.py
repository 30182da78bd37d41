from tests.support.board import any_board, board  # noqa: F401
from tests.support.browser import browser, new_page  # noqa: F401
