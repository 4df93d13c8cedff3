"""Write files and folders so that they appear whole or not at all."""

from episodic._util.atomic.disk_errors import explaining_disk_errors
from episodic._util.atomic.writing import is_vacant, replacing, write_whole

__all__ = ["explaining_disk_errors", "is_vacant", "replacing", "write_whole"]
