"""What all of our CUDA sources share. They include no header, since bare NVRTC has none."""

from typing import Any

from tensorwire_api import dtypes

#: The C++ type in which a value is computed. A 16-bit float is a float that has been rounded.
VALUE_TYPES = {
    dtypes.bool_: "bool",
    dtypes.int8: "signed char",
    dtypes.int16: "short",
    dtypes.int32: "int",
    dtypes.int64: "i64",
    dtypes.uint8: "unsigned char",
    dtypes.uint16: "unsigned short",
    dtypes.uint32: "unsigned",
    dtypes.uint64: "u64",
    dtypes.float16: "float",
    dtypes.bfloat16: "float",
    dtypes.float32: "float",
    dtypes.float64: "double",
}
#: The type in which it lies in memory. Each converts to and from the value's type.
STORED_TYPES = VALUE_TYPES | {dtypes.float16: "Half", dtypes.bfloat16: "Brain"}

PRELUDE = r"""
typedef long long i64;
typedef unsigned long long u64;

struct Half {
  unsigned short bits;
  Half() = default;
#ifdef __CUDACC__
  __device__ Half(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ Half(double x) { asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(x)); }
  __device__ operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
#else
  Half(double x) : bits(__builtin_bit_cast(unsigned short, (_Float16)x)) {}
  operator float() const { return __builtin_bit_cast(_Float16, bits); }
#endif
};

struct Brain {
  unsigned short bits;
  __device__ Brain(float x) {
    unsigned whole = __float_as_uint(x);
    bits = x != x ? 0x7fc0 : (whole + 0x7fff + (whole >> 16 & 1)) >> 16;  // ties go to even
  }
  __device__ operator float() const { return __uint_as_float((unsigned)bits << 16); }
};
"""


def compiler() -> Any:
    """The back end's compiler, which can be imported only where CuPy is installed."""
    from tensorwire_server.backends import cuda_compiler

    return cuda_compiler
