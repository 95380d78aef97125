# Random numbers from a counter, for draws that must be the same whenever they are asked for.

from libc.stdint cimport uint64_t


cdef inline uint64_t mixed(uint64_t x) noexcept nogil:
    """SplitMix64's hash (Steele, Lea and Flood 2014)."""
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef inline uint64_t next_bits(void* counter) noexcept nogil:
    (<uint64_t*>counter)[0] += 0x9E3779B97F4A7C15ULL
    return mixed((<uint64_t*>counter)[0])


cdef inline double next_uniform(void* counter) noexcept nogil:
    return ((next_bits(counter) >> 12) + 0.5) / 4503599627370496.0
