"""What GenAI's extension module of this name holds."""

from typing import NoReturn

from tokenmill import *  # noqa: F403


class _NotSupported(type):
    """A name that scripts may import and annotate with, and that fails when it is used."""

    def __call__(cls, *arguments: object, **options: object) -> NoReturn:
        raise RuntimeError(f"{cls.__name__} is not supported by Tokenmill")

    def __getattr__(cls, name: str) -> NoReturn:
        raise AttributeError(f"{cls.__name__}.{name} is not supported by Tokenmill")


MtpGenerator = _NotSupported("MtpGenerator", (), {})
StreamingProcessor = _NotSupported("StreamingProcessor", (), {})
