from tests.support.alerting import any_desk, desk
from tests.support.receivers import mailbox, receiver

__all__ = ["any_desk", "desk", "mailbox", "receiver"]
