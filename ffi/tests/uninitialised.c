// What may be uninitialised really is here, and valgrind says which bytes each call wrote.
//
// With an argument it breaks the contract instead, to show that valgrind would notice.

#include <valgrind/memcheck.h>

#include "expect.h"

#define SECOND TICKGATE_SECOND
#define TOO_LATE (UINT64_C(1) << 63)
#define POLICY "5/s; 9/min sliding_window strict; 7/h sliding_log"

// More bytes than any storage or buffer here needs.
enum { ROOM = 4096 };

// The first `written` of `size` bytes are wholly set, and the rest are untouched.
#define WRITTEN(start, written, size) written_at(__LINE__, start, written, size)
#define WHOLE(value) WRITTEN(&(value), sizeof(value), sizeof(value))

static void written_at(int line, const void *start, size_t written, size_t size) {
    static unsigned char unset[ROOM];
    EQUAL(size <= ROOM && VALGRIND_GET_VBITS(start, unset, size) == 1, true);
    for (size_t at = 0; at < size; at++) expect_at(__FILE__, line, unset[at], at < written ? 0 : 0xFF);
}

// `call` writes `*length` elements to `out`, which has `room`. With too little, it writes nothing.
#define FILLS(element, call)                           \
    do {                                               \
        size_t room = ROOM / sizeof(element);          \
        size_t *length = take(sizeof *length);         \
        element *out = take(ROOM);                     \
        OK(call);                                      \
        WRITTEN(out, *length * sizeof(element), ROOM); \
        room = *length - 1;                            \
        length = take(sizeof *length);                 \
        out = take(ROOM);                              \
        EQUAL(call, TICKGATE_ERROR_SIZE);              \
        WRITTEN(out, 0, ROOM);                         \
        WRITTEN(length, 0, sizeof *length);            \
    } while (0)

// Uses `self`, and a copy of it. `KEY` and `RULE` are nothing, or arguments and a comma.
#define USE(type)                                                              \
    do {                                                                       \
        tickgate_##type moved = *self;                                         \
        bool allowed;                                                          \
        tickgate_decision decision;                                            \
        tickgate_status status;                                                \
        OK(tickgate_##type##_allow(&moved, KEY 1, 0, &allowed));               \
        EQUAL(allowed, true);                                                  \
        OK(tickgate_##type##_check(&moved, KEY 1, SECOND, &decision));         \
        WHOLE(decision);                                                       \
        OK(tickgate_##type##_status(&moved, KEY RULE SECOND, &status));        \
        WHOLE(status);                                                         \
        FILLS(uint8_t, tickgate_##type##_snapshot(&moved, out, room, length)); \
        *self = moved;                                                         \
    } while (0)

#define WITHOUT_STORAGE(type, ...)                                                        \
    do {                                                                                  \
        tickgate_##type *self = take(sizeof *self);                                       \
        EQUAL(tickgate_##type##_init(self, TOO_LATE, __VA_ARGS__), TICKGATE_ERROR_LIMIT); \
        WRITTEN(self, 0, sizeof *self);                                                   \
        OK(tickgate_##type##_init(self, 5, __VA_ARGS__));                                 \
        USE(type);                                                                        \
    } while (0)

// Declares `self`, and starts it with arguments that name `storage` and `size`.
#define WITH_STORAGE(type, ...)                                            \
    tickgate_##type *self = take(sizeof *self);                            \
    void *storage = take(ROOM);                                            \
    size_t size = 64;                                                      \
    EQUAL(tickgate_##type##_init(self, __VA_ARGS__), TICKGATE_ERROR_SIZE); \
    WRITTEN(self, 0, sizeof *self);                                        \
    WRITTEN(storage, 0, ROOM);                                             \
    size = ROOM - 1;                                                       \
    OK(tickgate_##type##_init(self, __VA_ARGS__));                         \
    WRITTEN(storage, ROOM - 8, ROOM);                                      \
    USE(type)

// Only a sliding window has counts, and a bad argument leaves them unwritten.
#define COUNTS_OF_A_POLICY(type)                                                                                \
    FILLS(uint64_t, tickgate_##type##_slice_counts(self, KEY 1, SECOND, out, room, length));                    \
    uint64_t *counts = take(ROOM);                                                                              \
    size_t count;                                                                                               \
    EQUAL(tickgate_##type##_slice_counts(self, KEY 3, 0, counts, 99, &count), TICKGATE_ERROR_RULE_INDEX);       \
    EQUAL(tickgate_##type##_slice_counts(self, KEY 1, TOO_LATE, counts, 99, &count), TICKGATE_ERROR_TIMESTAMP); \
    OK(tickgate_##type##_slice_counts(self, KEY 0, 0, counts, 99, &count));                                     \
    WRITTEN(counts, 0, ROOM)

#define KEY
#define RULE

static void plain_algorithms(void) {
    WITHOUT_STORAGE(token_bucket, SECOND, 0);
    WITHOUT_STORAGE(leaky_bucket, SECOND);
    WITHOUT_STORAGE(fixed_window, SECOND, 0);
    WITHOUT_STORAGE(sliding_counter, SECOND);
}

static void sliding_window(void) {
    WITH_STORAGE(sliding_window, 5, SECOND, 0, TICKGATE_STRICT, NULL, 0, storage, size);
    FILLS(uint64_t, tickgate_sliding_window_slice_counts(self, SECOND, out, room, length));
}

static void sliding_log(void) {
    WITH_STORAGE(sliding_log, 5, SECOND, storage, size);
}

static void clock(void) {
    tickgate_clock clock;
    uint64_t now;
    OK(tickgate_clock_init(&clock, 1000, 32));
    OK(tickgate_clock_timestamp(&clock, 1000, &now));
    EQUAL(now, SECOND);
}

static void a_rule_has_no_padding(void) {
    tickgate_rule *rule = take(sizeof *rule);
    rule->limit = rule->burst = rule->reserved = 0;
    rule->algorithm = rule->flags = rule->cap_count = rule->slices = 0;
    rule->period_ns = SECOND;
    rule->unit = NULL;
    rule->caps = NULL;
    WHOLE(*rule);

    tickgate_policy policy;
    tickgate_policy_info info;
    OK(tickgate_policy_init(&policy, rule, 1));
    OK(tickgate_policy_describe(&policy, &info));
    WHOLE(info);
}

static tickgate_policy *parsed(void) {
    tickgate_policy *policy = take(sizeof *policy);
    EQUAL(tickgate_policy_parse(policy, "5/s; 5/", TICKGATE_TOKEN_BUCKET), TICKGATE_ERROR_SYNTAX);
    WRITTEN(policy, 0, sizeof *policy);
    OK(tickgate_policy_parse(policy, POLICY, TICKGATE_TOKEN_BUCKET));
    return policy;
}

static void padding_does_not_make_policies_differ(void) {
    bool equal;
    OK(tickgate_policy_equals(parsed(), parsed(), &equal));
    EQUAL(equal, true);
}

#undef RULE
#define RULE 1,

static void limiter(void) {
    WITH_STORAGE(limiter, parsed(), storage, size);
    COUNTS_OF_A_POLICY(limiter);
}

#undef KEY
#define KEY "key", 3,

static void keyed(void) {
    WITH_STORAGE(keyed, parsed(), storage, size, TICKGATE_ON_FULL_EVICT, 7);
    COUNTS_OF_A_POLICY(keyed);
    FILLS(uint8_t, tickgate_keyed_snapshot_key(self, KEY out, room, length));
    FILLS(uint8_t, tickgate_keyed_snapshot_key(self, "new", 3, out, room, length));

    for (uint8_t key = 0; key < 50; key++) OK(tickgate_keyed_charge(self, &key, 1, 1, SECOND));
    tickgate_stats stats;
    OK(tickgate_keyed_stats(self, &stats));
    WHOLE(stats);
    EQUAL(stats.keys, stats.capacity);
}

int main(int argument_count, char **arguments) {
    (void)arguments;
    if (argument_count > 1) {
        tickgate_token_bucket_reset(take(sizeof(tickgate_token_bucket)), 0);
    } else {
        plain_algorithms();
        sliding_window();
        sliding_log();
        clock();
        a_rule_has_no_padding();
        padding_does_not_make_policies_differ();
        limiter();
        keyed();
    }
    release_all();
    return 0;
}
