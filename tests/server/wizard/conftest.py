from tests.support.board import any_board, board, board_app  # noqa: F401
