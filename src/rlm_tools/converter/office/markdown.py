"""Runs MarkItDown on a DOCX or PPTX package."""

import re

from markitdown import ArchiveLimits, DocumentConverter, StreamInfo

from rlm_tools.converter.office.package import Package
from rlm_tools.errors import UnreadableFileError


def convert_to_markdown(converter: DocumentConverter, package: Package) -> str:
    result = converter.convert(
        package.serialize(),
        StreamInfo(),
        archive_limits=ArchiveLimits(1 << 40, 1 << 40, max_compression_ratio=2000),  # Package enforces the limits.
        style_map="comment-reference => sup",
        # Emphasis markers and escapes would prevent a phrase from matching.
        strip=["strong", "em", "u"],
        escape_underscores=False,
        escape_asterisks=False,
    )
    markdown = re.sub(r"\(data:[\w/+.;-]+\)", "", result.markdown)
    if has_only_images(markdown):
        raise UnreadableFileError("only images, and there is no OCR")
    return markdown


def has_only_images(markdown: str) -> bool:
    return "![" in markdown and not re.sub(r"!\[[^\]\n]*\](\([^)\n]*\))?|<!--.*?-->", "", markdown).strip()
