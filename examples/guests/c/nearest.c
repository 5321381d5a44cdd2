// A policy in C, with no library: everything takes the lane with the lowest
// latency, and each choice is counted. docs/abi.md gives the layouts.
//
//   clang --target=wasm32 -O2 -mbulk-memory -nostdlib -Wl,--no-entry -o nearest.wasm nearest.c

#define EXPORT(name) __attribute__((export_name(#name)))

// Fields are not aligned, and wasm is little-endian as the ABI is.
typedef unsigned char u8;
typedef unsigned int u32 __attribute__((aligned(1), may_alias));
typedef long long i64 __attribute__((aligned(1), may_alias));

enum { DESCRIBE = 0, SELECT = 1, COUNTERS = 6 };

// Offsets from a record's start, where its size is.
enum { INPUT_LANES = 12, LANE_LATENCY = 12, LANE_NAME = 53 };

static u8 input[1 << 17], answer[1 << 16], *next;
static i64 plans;

static void put(const void *bytes, u32 size) {
    __builtin_memcpy(next, bytes, size);
    next += size;
}

static void put_u32(u32 value) { put(&value, 4); }

static void put_string(const void *text, u32 size) {
    put_u32(size);
    put(text, size);
}

#define PUT_LITERAL(text) put_string(text, sizeof text - 1)

static u8 *begin_record(void) { return (next += 4) - 4; }
static void end_record(u8 *record) { *(u32 *)record = next - record - 4; }

static void put_plan(void) {
    u8 *lane = input + INPUT_LANES + 4, *best = lane;
    // Stepping by each record's size skips the fields of later releases.
    for (u32 n = *(u32 *)(input + INPUT_LANES); n > 0; n--, lane += 4 + *(u32 *)lane)
        if (*(i64 *)(lane + LANE_LATENCY) < *(i64 *)(best + LANE_LATENCY))
            best = lane;
    put_string(best + LANE_NAME + 4, *(u32 *)(best + LANE_NAME));
    PUT_LITERAL("the lowest latency"); // A plan that ends here has the default rules.
    plans++;
}

static void put_counts(void) {
    put_u32(1);
    u8 *count = begin_record();
    put(&plans, 8);
    PUT_LITERAL("plans");
    end_record(count);
    plans = 0;
}

EXPORT(wasmlane_abi_version) int version(void) { return 1; }

EXPORT(wasmlane_buffer) u8 *buffer(u32 size) { return size <= sizeof input ? input : 0; }

EXPORT(wasmlane_call) u8 *call(u32 hook, u32 size) {
    next = answer;
    u8 *record = begin_record();
    switch (hook) {
    case DESCRIBE:
        put_u32(1 << SELECT | 1 << COUNTERS);
        PUT_LITERAL("nearest");
        break;
    case SELECT:
        put_plan();
        break;
    case COUNTERS:
        put_counts();
        break;
    default:
        __builtin_trap();
    }
    end_record(record);
    return record;
}
