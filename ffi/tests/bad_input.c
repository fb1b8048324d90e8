// Each bad argument gets its own error, and not one byte changes.

#include "expect.h"

// The padding in an opaque struct has no value, but it must not change either.
#if __STDC_HOSTED__
#include <valgrind/memcheck.h>
#define SETTLE_PADDING() (void)VALGRIND_MAKE_MEM_DEFINED(&w, sizeof w)
#else
#define SETTLE_PADDING() (void)0
#endif

#define SECOND TICKGATE_SECOND
#define TOO_MUCH UINT64_C(1000000000000000)
#define TOO_LATE (UINT64_C(1) << 63)
#define TOO_LONG (36500 * TICKGATE_DAY + 1)

// Everything that a call could write to.
static struct {
    tickgate_token_bucket token_bucket;
    tickgate_leaky_bucket leaky_bucket;
    tickgate_fixed_window fixed_window;
    tickgate_sliding_window sliding_window;
    tickgate_sliding_log sliding_log;
    tickgate_sliding_counter sliding_counter;
    tickgate_extended_window extended_window;
    tickgate_limiter limiter;
    tickgate_keyed keyed;
    tickgate_token_bucket_table token_bucket_table;
    tickgate_extended_window_table extended_window_table;
    tickgate_clock clock;
    tickgate_pool pool;
    tickgate_slot slot;
    uint32_t limit, in_flight;
    tickgate_policy policy, zeroed;
    uint64_t window_words[22], log_words[12], limiter_words[3], keyed_words[12], table_words[5], words[32], number;
    tickgate_decision decision;
    tickgate_status status;
    tickgate_stats stats;
    tickgate_policy_info info;
    tickgate_rule_info rule_info;
    size_t length;
    bool flag;
    uint8_t buffer[256];
} w, before;

#define FAILS(error, call) RETURNS(TICKGATE_ERROR_##error, call)
#define RETURNS(result, call)                         \
    do {                                              \
        SETTLE_PADDING();                             \
        memcpy(&before, &w, sizeof w);                \
        EQUAL(call, result);                          \
        EQUAL(memcmp(&before, &w, sizeof w), 0);      \
    } while (0)

#define ASKEW(pointer) ((void *)((char *)(pointer) + 1))
#define ZEROED ((void *)&w.zeroed)

// A call on `type`, with good arguments but for those named.
#define CALL(type, verb, ...) tickgate_##type##_##verb(&w.type, __VA_ARGS__)

#define BAD_SELF(type, verb, ...)                                                     \
    FAILS(NULL, tickgate_##type##_##verb(NULL, __VA_ARGS__));                         \
    FAILS(MISALIGNED, tickgate_##type##_##verb(ASKEW(&w.type), __VA_ARGS__));         \
    FAILS(UNINITIALIZED, tickgate_##type##_##verb(ZEROED, __VA_ARGS__))

// The arguments given are those before the output.
#define BAD_OUTPUT(type, verb, output, ...)                                           \
    BAD_SELF(type, verb, __VA_ARGS__, output);                                        \
    FAILS(NULL, CALL(type, verb, __VA_ARGS__, NULL));                                 \
    FAILS(MISALIGNED, CALL(type, verb, __VA_ARGS__, ASKEW(output)))

// `KEY` is nothing, or a key's two arguments and a comma.
#define BAD_CALLS(type)                                                               \
    BAD_SELF(type, allow, KEY 1, SECOND, &w.flag);                                    \
    FAILS(NULL, CALL(type, allow, KEY 1, SECOND, NULL));                              \
    FAILS(COST, CALL(type, allow, KEY TOO_MUCH, SECOND, &w.flag));                    \
    FAILS(TIMESTAMP, CALL(type, allow, KEY 1, TOO_LATE, &w.flag));                    \
    BAD_OUTPUT(type, check, &w.decision, KEY 1, SECOND);                              \
    FAILS(COST, CALL(type, check, KEY TOO_MUCH, SECOND, &w.decision));                \
    FAILS(TIMESTAMP, CALL(type, check, KEY 1, TOO_LATE, &w.decision));                \
    BAD_OUTPUT(type, peek, &w.decision, KEY 1, SECOND);                               \
    FAILS(COST, CALL(type, peek, KEY TOO_MUCH, SECOND, &w.decision));                 \
    FAILS(TIMESTAMP, CALL(type, peek, KEY 1, TOO_LATE, &w.decision));                 \
    BAD_SELF(type, charge, KEY 1, SECOND);                                            \
    FAILS(COST, CALL(type, charge, KEY TOO_MUCH, SECOND));                            \
    FAILS(TIMESTAMP, CALL(type, charge, KEY 1, TOO_LATE));                            \
    BAD_SELF(type, refund, KEY 1, 0, SECOND);                                         \
    FAILS(COST, CALL(type, refund, KEY TOO_MUCH, 0, SECOND));                         \
    FAILS(TIMESTAMP, CALL(type, refund, KEY 1, TOO_LATE, SECOND));                    \
    FAILS(TIMESTAMP, CALL(type, refund, KEY 1, 0, TOO_LATE));                         \
    BAD_SELF(type, reset, KEY SECOND);                                                \
    FAILS(TIMESTAMP, CALL(type, reset, KEY TOO_LATE));                                \
    OK(CALL(type, charge, KEY 1, 0))

#define BAD_SNAPSHOTS(type)                                                           \
    BAD_SELF(type, snapshot_length, &w.length);                                       \
    FAILS(NULL, CALL(type, snapshot_length, NULL));                                   \
    BAD_OUTPUT(type, snapshot, &w.length, w.buffer, sizeof w.buffer);                 \
    FAILS(NULL, CALL(type, snapshot, NULL, sizeof w.buffer, &w.length));              \
    FAILS(SIZE, CALL(type, snapshot, w.buffer, (size_t)-1, &w.length));               \
    OK(CALL(type, snapshot_length, &w.length));                                       \
    FAILS(SIZE, CALL(type, snapshot, w.buffer, w.length - 1, &w.length));             \
    OK(CALL(type, snapshot, w.buffer, w.length, &w.length));                          \
    BAD_SELF(type, restore, w.buffer, w.length);                                      \
    BAD_SELF(type, resume, w.buffer, w.length, 0, 0);                                 \
    FAILS(NULL, CALL(type, restore, NULL, w.length));                                 \
    FAILS(NULL, CALL(type, resume, NULL, w.length, 0, 0));                            \
    FAILS(TIMESTAMP, CALL(type, resume, w.buffer, w.length, 0, TOO_LATE));            \
    FAILS(SNAPSHOT_TRUNCATED, CALL(type, restore, w.buffer, w.length - 1));           \
    FAILS(NOT_A_SNAPSHOT, CALL(type, restore, "hello", 5));                           \
    BAD_SELF(type, restore_carrying, w.buffer, w.length);                             \
    FAILS(NULL, CALL(type, resume_carrying, NULL, w.length, 0, 0));                   \
    FAILS(TIMESTAMP, CALL(type, resume_carrying, w.buffer, w.length, 0, TOO_LATE));   \
    w.buffer[w.length / 2] ^= 1;                                                      \
    FAILS(SNAPSHOT_DAMAGED, CALL(type, restore_carrying, w.buffer, w.length));        \
    FAILS(SNAPSHOT_DAMAGED, CALL(type, resume, w.buffer, w.length, 0, 0));            \
    w.buffer[4] = 255;                                                                \
    FAILS(SNAPSHOT_NEWER, CALL(type, restore, w.buffer, w.length))

// The arguments given follow the limit and the period.
#define BAD_ALONE(type, ...)                                                          \
    FAILS(NULL, tickgate_##type##_init(NULL, 5, __VA_ARGS__));                        \
    FAILS(MISALIGNED, tickgate_##type##_init(ASKEW(&w.type), 5, __VA_ARGS__));        \
    OK(CALL(type, init, 5, __VA_ARGS__));                                             \
    BAD_CALLS(type);                                                                  \
    BAD_SNAPSHOTS(type);                                                              \
    FAILS(LIMIT, CALL(type, init, TOO_MUCH, __VA_ARGS__));                            \
    BAD_OUTPUT(type, status, &w.status, SECOND);                                      \
    FAILS(TIMESTAMP, CALL(type, status, TOO_LATE, &w.status));                        \
    FAILS(UNINITIALIZED, tickgate_##type##_reset((void *)&w.clock, 0))

#define BAD_POLICY_CALLS(type)                                                        \
    BAD_CALLS(type);                                                                  \
    BAD_SNAPSHOTS(type);                                                              \
    BAD_OUTPUT(type, reserve, &w.decision, KEY 1, 0, SECOND);                         \
    FAILS(DURATION, CALL(type, reserve, KEY 1, TOO_LONG, SECOND, &w.decision));       \
    BAD_SELF(type, block, KEY 1, SECOND);                                             \
    FAILS(DURATION, CALL(type, block, KEY TOO_LONG, SECOND));                         \
    FAILS(DURATION, CALL(type, block, KEY UINT64_MAX, SECOND));                       \
    FAILS(NULL, CALL(type, charge_units, KEY NULL, 1, SECOND));                       \
    FAILS(MISALIGNED, CALL(type, charge_units, KEY ASKEW(w.words), 1, SECOND));       \
    FAILS(COST_COUNT, CALL(type, allow_units, KEY w.words, 2, SECOND, &w.flag));      \
    FAILS(COST_COUNT, CALL(type, allow_units, KEY NULL, 0, SECOND, &w.flag));         \
    BAD_OUTPUT(type, status, &w.status, KEY 0, SECOND);                               \
    FAILS(RULE_INDEX, CALL(type, status, KEY 1, SECOND, &w.status));                  \
    BAD_OUTPUT(type, slice_counts, &w.length, KEY 0, SECOND, w.words, 32);            \
    FAILS(RULE_INDEX, CALL(type, slice_counts, KEY 1, SECOND, w.words, 32, &w.length))

#define KEY
#define WINDOW_STORAGE w.window_words, sizeof w.window_words

static void clock(void) {
    FAILS(NULL, tickgate_clock_init(NULL, 1000, 32));
    OK(CALL(clock, init, 1000, 32));
    FAILS(CLOCK, CALL(clock, init, 0, 32));
    FAILS(CLOCK, CALL(clock, init, 1000, 0));
    FAILS(CLOCK, CALL(clock, init, 1000, 33));
    BAD_OUTPUT(clock, timestamp, &w.number, 5);
}

static void buckets(void) {
    BAD_ALONE(token_bucket, SECOND, 0);
    FAILS(PERIOD, CALL(token_bucket, init, 5, 0, 0));
    FAILS(PERIOD, CALL(token_bucket, init, 5, TOO_LONG, 0));
    FAILS(BURST, CALL(token_bucket, init, 5, SECOND, TOO_MUCH));
    FAILS(BURST, CALL(token_bucket, init, 0, SECOND, 1));
    FAILS(BURST, CALL(token_bucket, init, 1, TICKGATE_DAY, 36501));
    BAD_ALONE(leaky_bucket, SECOND);
}

static void counters(void) {
    BAD_ALONE(fixed_window, SECOND, TICKGATE_ALIGNED);
    FAILS(OPTION, CALL(fixed_window, init, 5, SECOND, TICKGATE_STRICT));
    BAD_ALONE(sliding_counter, SECOND);
}

static void extended_window(void) {
    BAD_ALONE(extended_window, TICKGATE_MONTH, TICKGATE_CALENDAR, TICKGATE_HOUR, -480, 15);
    FAILS(PERIOD, CALL(extended_window, init, 5, 0, 0, SECOND, 0, 0));
    FAILS(LOCKOUT, CALL(extended_window, init, 5, SECOND, TICKGATE_ALIGNED, 0, 0, 0));
    FAILS(LOCKOUT, CALL(extended_window, init, 5, SECOND, 0, TOO_LONG, 0, 0));
    FAILS(OPTION, CALL(extended_window, init, 5, SECOND, TICKGATE_STRICT, SECOND, 0, 0));
    FAILS(CALENDAR_PERIOD, CALL(extended_window, init, 5, 2 * TICKGATE_DAY, TICKGATE_CALENDAR, 0, 0, 0));
    FAILS(CALENDAR_OPTION, CALL(extended_window, init, 5, TICKGATE_DAY, TICKGATE_CALENDAR | TICKGATE_ALIGNED, 0, 0, 0));
    FAILS(CALENDAR_OPTION, CALL(extended_window, init, 5, TICKGATE_DAY, 0, SECOND, 60, 0));
    FAILS(CALENDAR_OPTION, CALL(extended_window, init, 5, TICKGATE_MONTH, 0, SECOND, 0, 15));
    FAILS(OFFSET, CALL(extended_window, init, 5, TICKGATE_DAY, TICKGATE_CALENDAR, 0, INT32_MIN, 0));
    FAILS(START_DAY, CALL(extended_window, init, 5, TICKGATE_MONTH, TICKGATE_CALENDAR, 0, 0, 32));
    FAILS(START_DAY, CALL(extended_window, init, 5, TICKGATE_WEEK, TICKGATE_CALENDAR, 0, 0, 1));
}

static void sliding_window(void) {
    static const uint64_t caps[] = {1, 2, TOO_MUCH};
    BAD_ALONE(sliding_window, SECOND, 0, 0, NULL, 0, WINDOW_STORAGE);
    FAILS(SIZE, CALL(sliding_window, init, 5, SECOND, 10, TICKGATE_STRICT, NULL, 0, WINDOW_STORAGE));
    FAILS(OPTION, CALL(sliding_window, init, 5, SECOND, 4, TICKGATE_ALIGNED, NULL, 0, WINDOW_STORAGE));
    FAILS(SLICES, CALL(sliding_window, init, 5, SECOND, 1001, 0, NULL, 0, WINDOW_STORAGE));
    FAILS(NULL, CALL(sliding_window, init, 5, SECOND, 4, 0, NULL, 2, WINDOW_STORAGE));
    FAILS(CAPS, CALL(sliding_window, init, 5, SECOND, 3, 0, caps, 2, WINDOW_STORAGE));
    FAILS(CAPS, CALL(sliding_window, init, 5, SECOND, 3, 0, caps, 3, WINDOW_STORAGE));
    BAD_OUTPUT(sliding_window, slice_counts, &w.length, 0, w.words, 10);
    FAILS(SIZE, CALL(sliding_window, slice_counts, 0, w.words, 9, &w.length));
    FAILS(NULL, CALL(sliding_window, slice_counts, 0, NULL, 10, &w.length));
}

static void sliding_log(void) {
    BAD_ALONE(sliding_log, SECOND, w.log_words, sizeof w.log_words);
    FAILS(NULL, CALL(sliding_log, init, 5, SECOND, NULL, sizeof w.log_words));
    FAILS(MISALIGNED, CALL(sliding_log, init, 1, SECOND, ASKEW(w.log_words), 64));
    FAILS(SIZE, CALL(sliding_log, init, 5, SECOND, w.log_words, sizeof w.log_words - 1));
    FAILS(SIZE, CALL(sliding_log, init, 5, SECOND, w.log_words, (size_t)-8));
    FAILS(LOG_LIMIT, CALL(sliding_log, init, 100001, SECOND, w.log_words, sizeof w.log_words));
}

#define BAD_RULE(error, ...) \
    RETURNS(TICKGATE_ERROR_##error, CALL(policy, init, &(tickgate_rule){.period_ns = SECOND, __VA_ARGS__}, 1))
#define BAD_TEXT(error, text) RETURNS(TICKGATE_ERROR_##error, CALL(policy, parse, text, TICKGATE_TOKEN_BUCKET))

static void policy(void) {
    static const tickgate_rule rules[9] = {{.limit = 5, .period_ns = SECOND}};
    OK(CALL(policy, init, rules, 1));
    FAILS(NULL, tickgate_policy_init(NULL, rules, 1));
    FAILS(NULL, CALL(policy, init, NULL, 1));
    FAILS(MISALIGNED, CALL(policy, init, ASKEW(rules), 1));
    FAILS(RULE_COUNT, CALL(policy, init, rules, 0));
    FAILS(RULE_COUNT, CALL(policy, init, rules, 9));
    FAILS(PERIOD, CALL(policy, init, rules, 2));
    BAD_RULE(ENUM, .algorithm = 6);
    BAD_RULE(OPTION, .flags = TICKGATE_ALIGNED);
    BAD_RULE(OPTION, .slices = 4);
    BAD_RULE(OPTION, .caps = w.words, .cap_count = 1);
    BAD_RULE(OPTION, .algorithm = TICKGATE_SLIDING_LOG, .burst = 1);
    BAD_RULE(OPTION, .algorithm = TICKGATE_FIXED_WINDOW, .flags = 4);
    BAD_RULE(OPTION, .reserved = 1);
    BAD_RULE(NULL, .algorithm = TICKGATE_SLIDING_WINDOW, .cap_count = 1);
    BAD_RULE(UNIT_NAME, .unit = "two words");
    BAD_RULE(UTF8, .unit = "\xFF");

    BAD_TEXT(NULL, NULL);
    BAD_TEXT(SYNTAX, "");
    BAD_TEXT(SYNTAX, "5/fortnight");
    BAD_TEXT(SYNTAX, "5/\xC2\xB5s");
    BAD_TEXT(UTF8, "5/\xB5s");
    BAD_TEXT(UTF8, "5/s\xC2");
    BAD_TEXT(PERIOD, "5/101 years");
    BAD_TEXT(CAP_CYCLES, "9/s sliding_window caps=1:2; 9/h sliding_window caps=1:2");
    FAILS(NULL, tickgate_policy_parse(NULL, "5/s", TICKGATE_TOKEN_BUCKET));
    FAILS(ENUM, CALL(policy, parse, "5/s", UINT32_MAX));
    FAILS(UTF8, tickgate_policy_error_offset("\xFF", TICKGATE_TOKEN_BUCKET, &w.length));
    FAILS(NULL, tickgate_policy_error_offset("5/s", TICKGATE_TOKEN_BUCKET, NULL));

    BAD_SELF(policy, describe, &w.info);
    FAILS(NULL, CALL(policy, describe, NULL));
    BAD_OUTPUT(policy, describe_rule, &w.rule_info, 0);
    FAILS(RULE_INDEX, CALL(policy, describe_rule, 1, &w.rule_info));
    BAD_SELF(policy, equals, &w.policy, &w.flag);
    FAILS(UNINITIALIZED, CALL(policy, equals, ZEROED, &w.flag));
    BAD_OUTPUT(policy, unit_index, &w.length, "requests");
    FAILS(UNKNOWN_UNIT, CALL(policy, unit_index, "bytes", &w.length));
}

#define BAD_EXTENDED_RULE(error, ...) \
    RETURNS(TICKGATE_ERROR_##error, CALL(policy, init_extended, &(tickgate_extended_rule){__VA_ARGS__}, 1))
#define DAILY_WINDOW .period_ns = TICKGATE_DAY, .algorithm = TICKGATE_FIXED_WINDOW

static void extended_policy(void) {
    static const tickgate_extended_rule rules[9] = {{.rule = {DAILY_WINDOW}, .lockout_ns = SECOND}};
    FAILS(NULL, tickgate_policy_init_extended(NULL, rules, 1));
    FAILS(NULL, CALL(policy, init_extended, NULL, 1));
    FAILS(MISALIGNED, CALL(policy, init_extended, ASKEW(rules), 1));
    FAILS(RULE_COUNT, CALL(policy, init_extended, rules, 0));
    FAILS(RULE_COUNT, CALL(policy, init_extended, rules, 9));
    FAILS(PERIOD, CALL(policy, init_extended, rules, 2));
    BAD_EXTENDED_RULE(OPTION, .rule = {.period_ns = SECOND}, .lockout_ns = SECOND);
    BAD_EXTENDED_RULE(OPTION, .rule = {DAILY_WINDOW, .burst = 1}, .lockout_ns = SECOND);
    BAD_EXTENDED_RULE(UNIT_NAME, .rule = {DAILY_WINDOW, .unit = "two words"}, .lockout_ns = SECOND);
    BAD_EXTENDED_RULE(CALENDAR_OPTION, .rule = {DAILY_WINDOW}, .offset_minutes = 60);

    BAD_TEXT(LOCKOUT, "5/s fixed_window lockout=0s");
    BAD_TEXT(CALENDAR_PERIOD, "5/24h fixed_window calendar");
    BAD_TEXT(CALENDAR_OPTION, "5/day fixed_window calendar aligned");
    BAD_TEXT(CALENDAR_OPTION, "5/month fixed_window starts=2");
    BAD_TEXT(OFFSET, "5/day fixed_window calendar offset=+15:00");
    BAD_TEXT(START_DAY, "5/month fixed_window calendar starts=0");
}

static void limiter(void) {
    OK(CALL(limiter, init, &w.policy, w.limiter_words, sizeof w.limiter_words));
    BAD_POLICY_CALLS(limiter);
    FAILS(NULL, tickgate_limiter_init(NULL, &w.policy, w.limiter_words, sizeof w.limiter_words));
    FAILS(NULL, CALL(limiter, init, NULL, w.limiter_words, sizeof w.limiter_words));
    FAILS(UNINITIALIZED, CALL(limiter, init, ZEROED, w.limiter_words, sizeof w.limiter_words));
    FAILS(SIZE, CALL(limiter, init, &w.policy, w.limiter_words, sizeof w.limiter_words - 1));
    FAILS(MISALIGNED, CALL(limiter, init, &w.policy, ASKEW(w.words), 64));

    OK(CALL(limiter, block, SECOND, 0));
    OK(CALL(limiter, snapshot, w.buffer, sizeof w.buffer, &w.length));
    FAILS(SNAPSHOT_NO_ROOM, CALL(token_bucket, restore, w.buffer, w.length));
    FAILS(SNAPSHOT_POLICY, CALL(leaky_bucket, restore, w.buffer, w.length));
}

#undef KEY
#define KEY "key", 3,

static void keyed(void) {
    OK(CALL(keyed, init, &w.policy, w.keyed_words, sizeof w.keyed_words, TICKGATE_ON_FULL_DENY, 0));
    BAD_POLICY_CALLS(keyed);
    FAILS(ENUM, CALL(keyed, init, &w.policy, w.keyed_words, sizeof w.keyed_words, 2, 0));
    FAILS(UNINITIALIZED, CALL(keyed, init, ZEROED, w.keyed_words, sizeof w.keyed_words, 0, 0));
    FAILS(NULL, CALL(keyed, init, &w.policy, NULL, sizeof w.keyed_words, 0, 0));
    FAILS(SIZE, CALL(keyed, init, &w.policy, w.keyed_words, 47, 0, 0));
    FAILS(MISALIGNED, CALL(keyed, init, &w.policy, ASKEW(w.keyed_words), 64, 0, 0));
    FAILS(NULL, CALL(keyed, allow, NULL, 3, 1, SECOND, &w.flag));
    FAILS(SIZE, CALL(keyed, reset, "key", (size_t)-1, SECOND));
    BAD_SELF(keyed, stats, &w.stats);
    FAILS(NULL, CALL(keyed, stats, NULL));
    BAD_OUTPUT(keyed, snapshot_key, &w.length, KEY w.buffer, sizeof w.buffer);
    FAILS(SIZE, CALL(keyed, snapshot_key, KEY w.buffer, 10, &w.length));
    BAD_SELF(keyed, restore_key, KEY w.buffer, w.length);
    FAILS(NULL, CALL(keyed, restore_key, KEY NULL, 10));
}

#undef KEY
#define KEY 7,
#define TABLE_STORAGE w.table_words, sizeof w.table_words

// The arguments given come between the limit and the storage, which holds one key.
#define BAD_TABLE(type, ...)                                                          \
    FAILS(NULL, tickgate_##type##_init(NULL, 5, __VA_ARGS__, TABLE_STORAGE, 0));      \
    OK(CALL(type, init, 5, __VA_ARGS__, TABLE_STORAGE, TICKGATE_ON_FULL_DENY));       \
    BAD_CALLS(type);                                                                  \
    FAILS(FULL, CALL(type, charge, 8, 1, 0));                                         \
    FAILS(LIMIT, CALL(type, init, TOO_MUCH, __VA_ARGS__, TABLE_STORAGE, 0));          \
    FAILS(ENUM, CALL(type, init, 5, __VA_ARGS__, TABLE_STORAGE, 2));                  \
    FAILS(NULL, CALL(type, init, 5, __VA_ARGS__, NULL, sizeof w.table_words, 0));     \
    FAILS(MISALIGNED, CALL(type, init, 5, __VA_ARGS__, ASKEW(w.words), 64, 0));       \
    FAILS(SIZE, CALL(type, init, 5, __VA_ARGS__, w.table_words, 31, 0));              \
    FAILS(SIZE, CALL(type, init, 5, __VA_ARGS__, w.table_words, (size_t)-8, 0));      \
    BAD_SELF(type, evictions, &w.number);                                             \
    FAILS(NULL, CALL(type, evictions, NULL))

static void tables(void) {
    BAD_TABLE(token_bucket_table, SECOND, 0);
    FAILS(BURST, CALL(token_bucket_table, init, 5, SECOND, TOO_MUCH, TABLE_STORAGE, 0));
    BAD_TABLE(extended_window_table, SECOND, 0, TICKGATE_HOUR, 0, 0);
    FAILS(SIZE, CALL(extended_window_table, init, 5, SECOND, 0, SECOND, 0, 0, w.table_words, 39, 0));
    FAILS(LOCKOUT, CALL(extended_window_table, init, 5, SECOND, 0, 0, 0, 0, TABLE_STORAGE, 0));
    FAILS(UNINITIALIZED, tickgate_token_bucket_table_reset((void *)&w.extended_window_table, 7, 0));
}

static void pool(void) {
    FAILS(POOL_LIMIT, CALL(pool, init, 1000001));
    FAILS(POOL_LIMIT, CALL(pool, init_auto, 0, 5));
    FAILS(POOL_LIMIT, CALL(pool, init_auto, 6, 5));
    FAILS(NULL, tickgate_pool_init(NULL, 1));
    OK(CALL(pool, init_auto, 1, 5));
    BAD_SELF(pool, try_acquire, 0, SECOND, &w.slot, &w.flag);
    FAILS(NULL, CALL(pool, try_acquire, 0, SECOND, NULL, &w.flag));
    FAILS(MISALIGNED, CALL(pool, try_acquire, 0, SECOND, ASKEW(&w.slot), &w.flag));
    FAILS(NULL, CALL(pool, try_acquire, 0, SECOND, &w.slot, NULL));
    FAILS(TIMESTAMP, CALL(pool, try_acquire, 0, TOO_LATE, &w.slot, &w.flag));
    BAD_OUTPUT(pool, status, &w.in_flight, &w.limit);
    OK(CALL(pool, try_acquire, 0, SECOND, &w.slot, &w.flag));
    BAD_SELF(slot, release, TICKGATE_OUTCOME_OK, SECOND);
    FAILS(ENUM, CALL(slot, release, 3, SECOND));
    FAILS(TIMESTAMP, CALL(slot, release, TICKGATE_OUTCOME_OK, TOO_LATE));
    OK(CALL(slot, release, TICKGATE_OUTCOME_OK, SECOND));
    FAILS(NO_SLOT, CALL(slot, release, TICKGATE_OUTCOME_OK, SECOND));
}

int main(void) {
    memset(&w, 0x5A, sizeof w);
    memset(&w.zeroed, 0, sizeof w.zeroed);
    clock();
    buckets();
    counters();
    extended_window();
    sliding_window();
    sliding_log();
    policy();
    extended_policy();
    limiter();
    keyed();
    tables();
    pool();
    return 0;
}
