"""Take apart an Ogg file that is several joined end to end. libsndfile reads only the first."""

import re
from itertools import pairwise

# A page begins with this mark and its flags. The flag 2 is on the first page of a stream.
_PAGE = re.compile(rb"OggS\x00([\x00-\x07])")


def chained_files(content: bytes) -> list[bytes]:
    """Return the files that `content` was joined from. Most are just one."""
    pages = [(page.start(), page[1][0] & 2) for page in _PAGE.finditer(content)]
    # Streams that play at once, such as sound and a picture, have their first pages side by side.
    starts = [
        start for (_, was_first), (start, is_first) in pairwise(pages) if is_first and not was_first
    ]
    return [content[start:stop] for start, stop in pairwise([0, *starts, len(content)])]
