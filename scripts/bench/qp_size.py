"""Run on a stand-in NIC, this prints the heap bytes that the stand-in takes for one QP."""

import ctypes
from ctypes import c_int, c_size_t, c_uint32, c_void_p

IBV_QPT_RC = 2
MALLOC_HEADER_BYTES = ctypes.sizeof(c_size_t)
LOADED = ctypes.CDLL(None)


class QpInitAttr(ctypes.Structure):
    _fields_ = [
        ("qp_context", c_void_p),
        ("send_cq", c_void_p),
        ("recv_cq", c_void_p),
        ("srq", c_void_p),
        ("cap", c_uint32 * 5),
        ("qp_type", c_int),
        ("sq_sig_all", c_int),
    ]


def create(name: str, *arguments: object) -> c_void_p:
    function = LOADED[name]
    function.restype = c_void_p
    pointer = function(*arguments)
    if not pointer:
        raise SystemExit(f"{name} failed")
    return c_void_p(pointer)


def main() -> None:
    devices = create("ibv_get_device_list", None)
    context = create("ibv_open_device", c_void_p.from_address(devices.value or 0))
    cq = create("ibv_create_cq", context, 1, None, None, 0)
    wanted = QpInitAttr(send_cq=cq, recv_cq=cq, cap=(32, 1, 1, 1, 0), qp_type=IBV_QPT_RC)
    qp = create("ibv_create_qp", create("ibv_alloc_pd", context), ctypes.byref(wanted))
    print(LOADED.malloc_usable_size(qp) + MALLOC_HEADER_BYTES)


if __name__ == "__main__":
    main()
