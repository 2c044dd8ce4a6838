/* What the baseline's C stands on. CARE says how much of the kernel language's meaning it pays for:
   0  C's own operators, which is what a programmer writes who knows that no operand is negative;
   1  also floor division, shifts of any count, wrapping and saturation;
   2  also negative indices, and math functions that the compiler may not rewrite. */
#include <complex.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* Plain -O2 aligns a function to 16 bytes, so whether a short loop straddles a cache line is chance. SHIFT picks where
   in a line the code starts, and changes no instruction. */
#define TEXT(x) #x
#define SKIP(bytes) __asm__(".text\n.balign 64\n.fill " TEXT(bytes) ", 1, 0");
SKIP(SHIFT)

/* The compiler's choices for a loop also differ with whether the kernel is inlined into the ufunc loop, and with
   whether it adds to pointers or to integers. */
#if FORM == 1
#define KERNEL __attribute__((noinline))
#else
#define KERNEL
#endif
#if FORM == 2
typedef intptr_t address;
#else
typedef char *address;
#endif

#if CARE >= 1
static inline int64_t floor_div(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return a * b;
    return a / b - (a % b != 0 && (a ^ b) < 0);
}
static inline int64_t floor_mod(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return 0;
    int64_t r = a % b;
    return r != 0 && (r ^ b) < 0 ? r + b : r;
}
#define SIGNED_DIV(a, b) floor_div(a, b)
#define SIGNED_MOD(a, b) floor_mod(a, b)
#define UNSIGNED_DIV(a, b) ((b) ? (a) / (b) : 0)
#define UNSIGNED_MOD(a, b) ((b) ? (a) % (b) : 0)
#define SHIFT_LEFT(a, n, bits) ((uint64_t)(n) < bits ? (uint64_t)(a) << (n) : 0)
#define SHIFT_RIGHT(a, n, bits) ((uint64_t)(n) < bits ? (a) >> (n) : (a) >> (bits - 1) >> 1)
#define TO_INTEGER(T, x, least, most) ((x) != (x) ? 0 : (x) <= (double)least ? least : (x) >= (double)most ? most : (T)(x))
#else
#define SIGNED_DIV(a, b) ((a) / (b))
#define SIGNED_MOD(a, b) ((a) % (b))
#define UNSIGNED_DIV(a, b) ((a) / (b))
#define UNSIGNED_MOD(a, b) ((a) % (b))
#define SHIFT_LEFT(a, n, bits) ((a) << (n))
#define SHIFT_RIGHT(a, n, bits) ((a) >> (n))
#define TO_INTEGER(T, x, least, most) ((T)(x))
#endif

#if CARE >= 2
static inline int64_t INDEX(int64_t i, int64_t n) { return i < 0 ? i + n : i; }
#else
#define INDEX(i, n) (i)
#endif

static inline uint64_t integer_power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}

static inline int64_t signed_power(int64_t base, int64_t exponent) {
    return exponent < 0 && base != 1 && base != -1 ? 0 : (int64_t)integer_power(base, exponent);
}

#define FLOAT_HELPERS(T, f)                                                                     \
    static inline T float_mod##f(T a, T b) {                                                    \
        T r = fmod##f(a, b);                                                                    \
        return r == 0 ? copysign##f(0, b) : (r < 0) != (b < 0) ? r + b : r;                     \
    }                                                                                           \
    static inline T float_div##f(T a, T b) {                                                    \
        if (b == 0) return a / b;                                                               \
        T r = fmod##f(a, b), q = (a - r) / b - (r != 0 && (r < 0) != (b < 0)), w = floor##f(q); \
        return q == 0 ? copysign##f(0, a / b) : q - w > 0.5 ? w + 1 : w;                        \
    }                                                                                           \
    static inline T complex make_complex##f(T real, T imag) {                                   \
        union { T parts[2]; T complex whole; } z = {{real, imag}};                              \
        return z.whole;                                                                         \
    }                                                                                           \
    static inline T complex complex_div##f(T complex x, T complex y) {                          \
        T a = creal##f(x), b = cimag##f(x), c = creal##f(y), d = cimag##f(y);                   \
        if (fabs##f(c) >= fabs##f(d)) {                                                         \
            T r = d / c, s = c + d * r;                                                         \
            return make_complex##f((a + b * r) / s, (b - a * r) / s);                           \
        }                                                                                       \
        T r = c / d, s = c * r + d;                                                             \
        return make_complex##f((a * r + b) / s, (b * r - a) / s);                               \
    }                                                                                           \
    static inline T complex complex_power##f(T complex z, int64_t n) {                          \
        T complex result = 1;                                                                   \
        for (uint64_t rest = n < 0 ? -(uint64_t)n : n; rest; rest >>= 1, z *= z)                \
            if (rest & 1) result *= z;                                                          \
        return n < 0 ? complex_div##f(1, result) : result;                                      \
    }
FLOAT_HELPERS(double, )
FLOAT_HELPERS(float, f)
