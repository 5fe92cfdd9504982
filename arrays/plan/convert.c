/* Floating-point types go through float and round to the nearest even, as PyTorch's do. */

#include "arrays/plan/convert.h"

#include "arrays/formats/formats.h"
#include "arrays/support/list.h"

#define BLOCK 512
#define SIGN 0x80000000U
#define INFINITE 0x7f800000U
#define QUIET_NAN 0x7fc00000U

/* A type of 8 or 16 bits with fewer exponents than float. Codes are without their sign. */
struct small_float {
    uint32_t bits, mantissa, bias;
    uint32_t largest, overflow, nan;
    bool has_infinity;
    bool unsigned_zero; /* The code of -0 is the one NaN. */
};

static const struct small_float half = {16, 10, 15, 0x7bff, 0x7c00, 0x7e00, true, false};
static const struct small_float eights[] = {
    [SLUICE_FLOAT8_E4M3FN] = {8, 3, 7, 0x7e, 0x7e, 0x7f, false, false},
    [SLUICE_FLOAT8_E4M3FNUZ] = {8, 3, 8, 0x7f, 0x80, 0x80, false, true},
    [SLUICE_FLOAT8_E5M2] = {8, 2, 15, 0x7b, 0x7c, 0x7f, true, false},
    [SLUICE_FLOAT8_E5M2FNUZ] = {8, 2, 16, 0x7f, 0x80, 0x80, false, true},
};

union single {
    float value;
    uint32_t bits;
};

static inline float power_of_two(uint32_t biased_exponent)
{
    return (union single){.bits = biased_exponent << 23}.value;
}

static inline uint32_t widen(const struct small_float type, uint32_t code)
{
    const uint32_t sign = code >> (type.bits - 1) << 31;
    const uint32_t size = code & ((1U << (type.bits - 1)) - 1);
    const uint32_t normal = (size << (23 - type.mantissa)) + ((127 - type.bias) << 23);
    const union single tiny = {(float)(int32_t)size *
                               power_of_two(128 - type.bias - type.mantissa)};
    const uint32_t special = type.has_infinity && size == type.overflow ? INFINITE : QUIET_NAN;
    if (type.unsigned_zero && sign && !size)
        return QUIET_NAN;
    return sign | (size > type.largest ? special : (size >> type.mantissa ? normal : tiny.bits));
}

static inline uint32_t narrow(const struct small_float type, uint32_t bits)
{
    const uint32_t dropped = 23 - type.mantissa, size = bits & ~SIGN;
    const uint32_t normal =
        (size - ((127 - type.bias) << 23) + (1U << (dropped - 1)) - 1 + (size >> dropped & 1)) >>
        dropped;
    /* The addition does the rounding of a subnormal. */
    const union single shift = {power_of_two(128 - type.bias + dropped)};
    const union single sum = {(union single){.bits = size}.value + shift.value};
    uint32_t code = size < (128 - type.bias) << 23 ? sum.bits - shift.bits : normal;
    code = size > INFINITE ? type.nan : (code > type.largest ? type.overflow : code);
    return code | (type.unsigned_zero && !code ? 0 : bits >> 31 << (type.bits - 1));
}

union block {
    double doubles[BLOCK];
    uint64_t longs[BLOCK];
    uint32_t words[BLOCK];
    uint16_t shorts[BLOCK];
    uint8_t bytes[BLOCK];
};

#define EACH(statement)                                                                            \
    for (size_t i = 0; i < count; i++)                                                             \
        (statement);                                                                               \
    break

static void to_floats(sluice_dtype dtype, const union block *in, uint32_t *restrict out,
                      size_t count)
{
    switch (dtype) {
    case SLUICE_FLOAT64:
        EACH(out[i] = (union single){(float)in->doubles[i]}.bits);
    case SLUICE_FLOAT32:
        EACH(out[i] = in->words[i]);
    case SLUICE_BFLOAT16:
        EACH(out[i] = (uint32_t)in->shorts[i] << 16);
    case SLUICE_FLOAT16:
        EACH(out[i] = widen(half, in->shorts[i]));
    default:
        EACH(out[i] = widen(eights[dtype], in->bytes[i]));
    }
}

static void from_floats(sluice_dtype dtype, const uint32_t *restrict in, union block *out,
                        size_t count)
{
    switch (dtype) {
    case SLUICE_FLOAT64:
        EACH(out->doubles[i] = (union single){.bits = in[i]}.value);
    case SLUICE_FLOAT32:
        EACH(out->words[i] = in[i]);
    case SLUICE_BFLOAT16:
        EACH(out->shorts[i] =
                 (uint16_t)(((in[i] & ~SIGN) > INFINITE ? QUIET_NAN
                                                        : in[i] + 0x7fff + (in[i] >> 16 & 1)) >>
                            16));
    case SLUICE_FLOAT16:
        EACH(out->shorts[i] = (uint16_t)narrow(half, in[i]));
    default:
        EACH(out->bytes[i] = (uint8_t)narrow(eights[dtype], in[i]));
    }
}

static void swap_bytes(union block *block, size_t width, size_t count)
{
    switch (width) {
    case 2:
        EACH(block->shorts[i] = __builtin_bswap16(block->shorts[i]));
    case 4:
        EACH(block->words[i] = __builtin_bswap32(block->words[i]));
    default:
        EACH(block->longs[i] = __builtin_bswap64(block->longs[i]));
    }
}

void conversion_run(const struct conversion *conversion, char *out, const char *in, size_t size)
{
    const size_t numbers =
        conversion->from == SLUICE_COMPLEX64 || conversion->from == SLUICE_COMPLEX128 ? 2 : 1;
    union block block;
    uint32_t floats[BLOCK];
    for (size_t left = size / conversion->from_size, count; left; left -= count) {
        count = lesser(left, BLOCK / numbers);
        memcpy(&block, in, count * conversion->from_size);
        if (conversion->from_big_endian)
            swap_bytes(&block, conversion->from_size / numbers, count * numbers);
        if (conversion->from != conversion->to) {
            to_floats(conversion->from, &block, floats, count);
            from_floats(conversion->to, floats, &block, count);
        }
        out = mempcpy(out, &block, count * conversion->to_size);
        in += count * conversion->from_size;
    }
}

static bool converts(sluice_dtype dtype)
{
    return (dtype >= SLUICE_FLOAT16 && dtype <= SLUICE_FLOAT64) ||
           (dtype >= SLUICE_FLOAT8_E4M3FN && dtype <= SLUICE_FLOAT8_E5M2FNUZ);
}

sluice_dtype sluice_native_dtype(const sluice_array *array)
{
    if (!array)
        return SLUICE_OTHER;
    return array->dtype || !array->descr ? array->dtype : npy_native_dtype(array->descr);
}

int conversion_choose(const sluice_array *array, sluice_dtype to, void *memory,
                      struct conversion *conversion)
{
    const sluice_dtype from = sluice_native_dtype(array);
    *conversion = (struct conversion){0};
    if (!to || to == array->dtype)
        return 0;
    if (to != from && !(converts(from) && converts(to)))
        return FAIL(EINVAL, "%s cannot be converted to %s",
                    array->dtype ? sluice_dtype_name(array->dtype) : array->descr,
                    sluice_dtype_name(to) ? sluice_dtype_name(to) : "a dtype that does not exist");
    const unsigned char size = (unsigned char)(sluice_dtype_bits(from) / 8);
    *conversion = (struct conversion){
        from,  to, !array->dtype && size > 1, size, (unsigned char)(sluice_dtype_bits(to) / 8),
        memory};
    return 0;
}
