"""ListFiles and DeleteFile. They use only the disk, and never take the server's lock."""

from __future__ import annotations

from tensorwire_api.paths import is_text
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_server.files.folders import naming
from tensorwire_server.service.calls import Rpc
from tensorwire_server.service.pages import page_of

_PAGE = 900  # files; with the longest paths, that is under 4 MiB


def list_files(rpc: Rpc, request: pb.ListFilesRequest) -> pb.ListFilesResponse:
    """ListFiles. It leaves out a file whose path no request could hold."""
    with naming("files", "."):
        every = rpc.identity.folders.files()
        found = {path: facts for path, facts in every if is_text(path) and "\\" not in path}
    paths, token = page_of(found, request, _PAGE)
    files = (pb.File(path=x, size=found[x].st_size, modified=found[x].st_mtime) for x in paths)
    return pb.ListFilesResponse(files=files, next_page_token=token)


def delete_file(rpc: Rpc, request: pb.DeleteFileRequest) -> pb.DeleteFileResponse:
    """DeleteFile."""
    with naming("delete_file", request.path):
        rpc.identity.folders.delete(request.path)
    return pb.DeleteFileResponse()
