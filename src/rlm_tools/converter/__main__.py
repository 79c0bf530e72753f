"""The request loop of the converter, and the normalization and error handling common to all formats."""

import contextlib
import mimetypes
import os
import unicodedata
from collections.abc import Iterator

from rlm_tools.confinement import apply
from rlm_tools.errors import AccessDeniedError, UnreadableFileError
from rlm_tools.ipc.framing import Channel
from rlm_tools.ipc.messages.base import ConfinementSetup, EmptyResponse, ErrorResponse
from rlm_tools.ipc.messages.documents import ConvertRequest, DocumentText
from rlm_tools.ipc.process_setup import initialize_child

with contextlib.suppress(ImportError):  # Imported before confinement, which denies loading PDFium through ctypes.
    from rlm_tools.converter import pdf

MAX_TEXT_BYTES = 64 << 20
# PDFium is called through ctypes. No agent code runs in this process.
_PERMITTED_AUDIT_EVENTS = ("ctypes.call_function", "ctypes.create_string_buffer")
# Characters that render like plain text are replaced, so that a plain pattern matches them.
_NORMALIZATION_TABLE = str.maketrans(
    {"\xa0": " ", "\u202f": " ", "\xad": "", "\u2011": "-", "\v": "\n", "\0": ""}
    | {ligature: unicodedata.normalize("NFKC", ligature) for ligature in "ﬀﬁﬂﬃﬄ"}
)


def convert_document(extension: str, data: bytes) -> DocumentText | ErrorResponse:
    """Return the text of `data` and why any of it is missing, or an ErrorResponse if a retry may succeed."""
    omissions: list[str] = []
    text = bytearray()
    try:
        for chunk in _extract_text(extension, data, omissions):
            text += chunk.translate(_NORMALIZATION_TABLE).encode(errors="replace") + b"\n"
            if len(text) > MAX_TEXT_BYTES:
                raise UnreadableFileError(f"over {MAX_TEXT_BYTES >> 20} MB of text")
    except UnreadableFileError as error:
        return DocumentText(str(error))
    except MemoryError:
        return ErrorResponse.from_exception(UnreadableFileError("needs more memory than RLM_MAX_MEMORY_MB"))
    except (ImportError, AccessDeniedError) as error:
        return ErrorResponse.from_exception(UnreadableFileError(str(error)))
    except Exception:  # The libraries raise arbitrary exception types for malformed input.
        return DocumentText(f"corrupt, or not a {extension.upper()} file")
    return DocumentText("; ".join(dict.fromkeys(omissions)), has_text=True, text=bytes(text))


def _extract_text(extension: str, data: bytes, omissions: list[str]) -> Iterator[str]:
    """Yield chunks of whole lines, and append a description of each unread part to `omissions`.

    The Office modules are imported on demand, because their libraries load slowly.
    """
    match extension:
        case "pdf":
            return pdf.extract_text(data, omissions)
        case "docx":
            from rlm_tools.converter.office import docx

            return docx.extract_text(data, omissions)
        case "pptx":
            from rlm_tools.converter.office import pptx

            return pptx.extract_text(data, omissions)
        case "xlsx":
            from rlm_tools.converter.office import xlsx

            return xlsx.extract_text(data, omissions)
    raise UnreadableFileError(f"no converter for .{extension} files")


def main() -> None:
    initialize_child()
    channel = Channel()
    mimetypes.knownfiles.clear()  # Confinement denies reading these files.
    apply.confine_without_root(channel.receive(ConfinementSetup).max_memory_mb, _PERMITTED_AUDIT_EVENTS)
    os.dup2(1, 2)  # Descriptor 1 is the null device. Library warnings may quote document content.
    channel.send(EmptyResponse())
    while True:
        request: ConvertRequest = channel.receive(ConvertRequest)
        channel.send(convert_document(request.extension, request.data))


if __name__ == "__main__":
    main()
