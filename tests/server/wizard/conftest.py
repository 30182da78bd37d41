from tests.support.board import any_board, board  # noqa: F401
