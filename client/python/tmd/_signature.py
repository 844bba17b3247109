"""Checks the Tmd-Signature of a request from the daemon; adapters/http/signature.hpp defines it."""

import hmac
import re
import time
from collections.abc import Mapping

from tmd._options import Seconds, milliseconds


def is_signed(
    headers: Mapping[str, str], body: bytes, secret: str | bytes, *, tolerance: Seconds = 300
) -> bool:
    """Whether the holder of the secret has sent this very request, within `tolerance` of now."""
    sent = {name.lower(): value for name, value in headers.items()}
    signature = re.fullmatch(r"t=([0-9]{1,12}),v1=([0-9a-f]{64})", sent.pop("tmd-signature", ""))
    if not signature:
        return False
    seconds, digest = signature.groups()
    if abs(time.time() - int(seconds)) * 1000 > milliseconds("tolerance", tolerance):
        return False
    labels = [f"{name}:{sent[name]}" for name in sorted(sent) if name.startswith("tmd-")]
    text = "\n".join([seconds, sent.get("idempotency-key", ""), *labels, "", ""])
    key = secret.encode() if isinstance(secret, str) else secret
    signed = text.encode(errors="replace") + body
    return hmac.compare_digest(hmac.digest(key, signed, "sha256").hex(), digest)
