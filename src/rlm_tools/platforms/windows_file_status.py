"""`stat` with the change time. On Windows, `os.stat` reports the creation time in its place."""

import ctypes
import os
import stat
import sys
from typing import NamedTuple

assert sys.platform == "win32"

import msvcrt
from ctypes import wintypes

_FILE_READ_ATTRIBUTES = 0x80
_FILE_SHARE_READ_WRITE_DELETE = 0x7
_OPEN_EXISTING = 3
_FILE_FLAG_BACKUP_SEMANTICS = 0x02000000  # Required to open a directory.
_FILE_FLAG_OPEN_REPARSE_POINT = 0x00200000
_INVALID_HANDLE_VALUE = wintypes.HANDLE(-1).value
_FILE_BASIC_INFO_CLASS = 0
_NS_PER_TICK = 100
_UNIX_EPOCH_TICKS = 116_444_736_000_000_000


class _FileBasicInfo(ctypes.Structure):
    _fields_ = (
        ("CreationTime", ctypes.c_int64),
        ("LastAccessTime", ctypes.c_int64),
        ("LastWriteTime", ctypes.c_int64),
        ("ChangeTime", ctypes.c_int64),
        ("FileAttributes", wintypes.DWORD),
    )


class _ByHandleFileInformation(ctypes.Structure):
    _fields_ = (
        ("dwFileAttributes", wintypes.DWORD),
        ("ftTimes", wintypes.FILETIME * 3),
        ("dwVolumeSerialNumber", wintypes.DWORD),
        ("nFileSizeHigh", wintypes.DWORD),
        ("nFileSizeLow", wintypes.DWORD),
        ("nNumberOfLinks", wintypes.DWORD),
        ("nFileIndexHigh", wintypes.DWORD),
        ("nFileIndexLow", wintypes.DWORD),
    )


# pywin32 has these functions too, but it rounds times to milliseconds, and its module can write without audit events.
_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_create_file = _kernel32.CreateFileW
_create_file.argtypes = (
    *(wintypes.LPCWSTR, wintypes.DWORD, wintypes.DWORD, wintypes.LPVOID),
    *(wintypes.DWORD, wintypes.DWORD, wintypes.HANDLE),
)
_create_file.restype = wintypes.HANDLE
_close_handle = _kernel32.CloseHandle
_close_handle.argtypes = (wintypes.HANDLE,)
_get_information = _kernel32.GetFileInformationByHandle
_get_information.argtypes = (wintypes.HANDLE, ctypes.POINTER(_ByHandleFileInformation))
_get_basic_information = _kernel32.GetFileInformationByHandleEx
_get_basic_information.argtypes = (wintypes.HANDLE, ctypes.c_int, ctypes.POINTER(_FileBasicInfo), wintypes.DWORD)

STATUS_FUNCTION_ADDRESSES = frozenset(
    ctypes.cast(function, ctypes.c_void_p).value
    for function in (_create_file, _close_handle, _get_information, _get_basic_information)
)


class FileStatus(NamedTuple):
    """The fields mean what they do on POSIX. `st_mode` has only the file type."""

    st_mode: int
    st_ino: int
    st_dev: int
    st_nlink: int
    st_size: int
    st_mtime_ns: int
    st_ctime_ns: int
    st_birthtime_ns: int


def read_status(file: str | int, *, follow_symlinks: bool = True) -> FileStatus:
    if isinstance(file, int):
        return _read_handle_status(msvcrt.get_osfhandle(file), file)
    if "\0" in file:
        raise ValueError("embedded null character in path")
    flags = _FILE_FLAG_BACKUP_SEMANTICS
    if not follow_symlinks:
        flags |= _FILE_FLAG_OPEN_REPARSE_POINT
    handle = _create_file(file, _FILE_READ_ATTRIBUTES, _FILE_SHARE_READ_WRITE_DELETE, None, _OPEN_EXISTING, flags, None)
    if handle == _INVALID_HANDLE_VALUE:
        raise _create_os_error(file)
    try:
        return _read_handle_status(handle, file)
    finally:
        _close_handle(handle)


def _read_handle_status(handle: int, file: str | int) -> FileStatus:
    information = _ByHandleFileInformation()
    times = _FileBasicInfo()
    if not (
        _get_information(handle, information)
        and _get_basic_information(handle, _FILE_BASIC_INFO_CLASS, times, ctypes.sizeof(times))
    ):
        raise _create_os_error(file)
    attributes = information.dwFileAttributes
    if attributes & stat.FILE_ATTRIBUTE_REPARSE_POINT and isinstance(file, str) and os.path.islink(file):
        file_type = stat.S_IFLNK
    elif attributes & stat.FILE_ATTRIBUTE_DIRECTORY:
        file_type = stat.S_IFDIR
    else:
        file_type = stat.S_IFREG
    return FileStatus(
        st_mode=file_type,
        st_ino=information.nFileIndexHigh << 32 | information.nFileIndexLow,
        st_dev=information.dwVolumeSerialNumber,
        st_nlink=information.nNumberOfLinks,
        st_size=information.nFileSizeHigh << 32 | information.nFileSizeLow,
        st_mtime_ns=(times.LastWriteTime - _UNIX_EPOCH_TICKS) * _NS_PER_TICK,
        st_ctime_ns=(times.ChangeTime - _UNIX_EPOCH_TICKS) * _NS_PER_TICK,
        st_birthtime_ns=(times.CreationTime - _UNIX_EPOCH_TICKS) * _NS_PER_TICK,
    )


def _create_os_error(file: str | int) -> OSError:
    error = ctypes.WinError(ctypes.get_last_error())
    error.filename = file
    return error
