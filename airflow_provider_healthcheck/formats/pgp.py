"""OpenPGP messages, decrypted as a stream by GnuPG in a keyring that lasts no longer than the reading."""

import os
import re
import shutil
import subprocess
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from airflow_provider_healthcheck.formats.rows import UnreadableError
from airflow_provider_healthcheck.formats.wrappers import PrivateKey
from airflow_provider_healthcheck.temporary import temporary_folder

_PIECE = 256 << 10
_IN_MEMORY = "/dev/shm"
_OPTIONS = ("--batch", "--no-tty", "--no-options", "--disable-dirmngr", "--logger-file", os.devnull)
_BAD_PASSPHRASE = re.compile(r"(?m)^\[GNUPG:\] (?:BAD_PASSPHRASE|MISSING_PASSPHRASE|ERROR \S+ (?:11|67108875)\b)")
_AGAIN = "Ask the sender to send it again."


class Keyring:
    def __init__(self, program: str, home: Path, key: PrivateKey) -> None:
        self._command, self._key = [program, "--homedir", str(home), *_OPTIONS], key
        # Otherwise the agent first spends a second on timing itself, to protect a copy that is about to be removed.
        (home / "gpg-agent.conf").write_text("s2k-count 65536\n")
        if key.text:
            subprocess.run([*self._command, "--import"], input=key.text, capture_output=True, check=False)

    def decrypt(self, message: IO[bytes]) -> Generator[bytes, None, None]:
        """No piece may be used until the last has come, since only then is the message known to be whole."""
        with ExitStack() as stack:
            status, feeder = stack.enter_context(TemporaryFile()), stack.enter_context(ThreadPoolExecutor(1))
            # A pipe, because anyone on the machine can read a command line.
            secret, sender = os.pipe()
            stack.callback(os.close, secret)
            with open(sender, "wb") as pipe:
                pipe.write(self._key.passphrase.encode()[:4000] + b"\n")
            asked = ["--pinentry-mode", "loopback", "--passphrase-fd", str(secret), "--status-fd", "2"]
            process = subprocess.Popen(
                [*self._command, *asked, "--skip-verify", "--decrypt"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=status,
                pass_fds=[secret],
            )
            assert process.stdin
            assert process.stdout
            fed = feeder.submit(_feed, message, process.stdin)
            try:
                while piece := process.stdout.read(_PIECE):
                    yield piece
                process.wait()
            finally:
                process.kill()
                process.stdout.close()
                process.wait()
            fed.result()  # An error of the store is not the file's fault.
            status.seek(0)
            self._judge(status.read(1 << 20).decode(errors="replace"), process.returncode)

    def _judge(self, status: str, exit_code: int) -> None:
        said = re.findall(r"(?m)^\[GNUPG:\] (\w+)", status)
        if not exit_code and "DECRYPTION_OKAY" in said and not {"DECRYPTION_FAILED", "BADMDC", "NODATA"} & set(said):
            return
        if "PLAINTEXT" in said and "BEGIN_DECRYPTION" not in said:
            raise not_encrypted()
        if "DECRYPTION_INFO" not in said or (_BAD_PASSPHRASE.search(status) and "PLAINTEXT" not in said):
            raise self._why_not_opened(status)
        if re.search(r"DECRYPTION_INFO 0 \d+(?: 0)?$", status, re.MULTILINE):
            problem = "It has no integrity check, so a change would go unseen. Ask the sender to switch that (MDC) on."
            raise UnreadableError(problem, code="PGP_INTEGRITY")
        if "BADMDC" in said:
            problem = f"It fails its integrity check, so it was altered or cut short after it was encrypted. {_AGAIN}"
            raise UnreadableError(problem, code="PGP_INTEGRITY")
        raise _damaged()

    def _why_not_opened(self, status: str) -> UnreadableError:
        connection = f"the connection {self._key.conn_id!r}"
        if _BAD_PASSPHRASE.search(status):
            return UnreadableError(f"The passphrase in {connection} is wrong or missing. Correct it.", code="PGP_KEY")
        recipients = re.findall(r"ENC_TO ([0-9A-F]{16})", status)
        if not (recipients and self._lacks_secret(recipients)):
            return _damaged()
        return UnreadableError(
            f"It is encrypted for the key {' and '.join(recipients[:3])}, and {connection} does not hold that private "
            "key. Put it there, or send the sender your current public key.",
            code="PGP_KEY",
        )

    def _lacks_secret(self, recipients: list[str]) -> bool:
        listed = subprocess.run(
            [*self._command, "--with-colons", "--list-secret-keys"], capture_output=True, check=False
        )
        return not any(recipient.encode() in listed.stdout for recipient in recipients)


@contextmanager
def open_keyring(key: PrivateKey) -> Iterator[Keyring]:
    if not (program := shutil.which("gpg")):
        raise ModuleNotFoundError("To decrypt files, install GnuPG on this machine: apt-get install gnupg.")
    # The agent's socket goes in this folder, and its path must be short.
    with temporary_folder(_IN_MEMORY if os.access(_IN_MEMORY, os.W_OK) else None) as home:
        try:
            yield Keyring(program, home, key)
        finally:
            control = os.path.join(os.path.dirname(program), "gpgconf")
            with suppress(FileNotFoundError):
                subprocess.run([control, "--homedir", home, "--kill", "gpg-agent"], capture_output=True, check=False)


def not_encrypted() -> UnreadableError:
    return UnreadableError(
        "It is not encrypted with OpenPGP, or its start is damaged. Ask the sender, or remove decrypt_conn_id.",
        code="PGP_NOT_ENCRYPTED",
    )


def _damaged() -> UnreadableError:
    return UnreadableError(f"The encrypted file is truncated or corrupt. {_AGAIN}", code="PGP_DAMAGED")


def _feed(message: IO[bytes], pipe: IO[bytes]) -> None:
    try:
        # Notepad puts a byte-order mark before an armoured message.
        piece = message.read(_PIECE).removeprefix(b"\xef\xbb\xbf")
        while piece:
            try:
                pipe.write(piece)
            except BrokenPipeError:
                return  # GnuPG has given up, and says why.
            piece = message.read(_PIECE)
    finally:
        with suppress(BrokenPipeError):
            pipe.close()
