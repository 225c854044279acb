"""Encrypts secrets and hashes personal values, with a key that is kept outside the database."""

import base64
import hashlib
import hmac
from collections.abc import Callable
from functools import cached_property

from cryptography.fernet import Fernet, InvalidToken


class Vault:
    def __init__(self, load_key: Callable[[], str]) -> None:
        """`load_key` gives a long random text. It is called on first use, so most cold starts never fetch it."""
        self._load_key = load_key

    @cached_property
    def _key(self) -> bytes:
        return self._load_key().encode()

    @cached_property
    def _cipher(self) -> Fernet:
        return Fernet(base64.urlsafe_b64encode(hashlib.sha256(self._key).digest()))

    @cached_property
    def _hashing_key(self) -> bytes:
        return hmac.digest(self._key, b"keyed hashes", "sha256")

    def load(self) -> None:
        """Fetches the key now. That may be a network call, which should not happen later while locks are held."""
        _ = self._key

    def keyed_hash(self, text: str) -> str:
        """32 hex digits. Without the key, nobody can test a guess against them."""
        return hashlib.blake2b(text.encode(), key=self._hashing_key, digest_size=16).hexdigest()

    def seal(self, secret: str) -> str:
        return self._cipher.encrypt(secret.encode()).decode()

    def open(self, sealed: str) -> str:
        """Raises cryptography's InvalidToken for text that another key sealed, or that was altered."""
        return self._cipher.decrypt(sealed).decode()

    def can_open(self, sealed: str) -> bool:
        try:
            self.open(sealed)
        except InvalidToken:
            return False
        return True
