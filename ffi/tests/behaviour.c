// What the vectors do not reach: the size macros, the clock, full tables, status and deep sleep.

#include "expect.h"

#define SECOND TICKGATE_SECOND
#define MILLISECOND TICKGATE_MILLISECOND

static tickgate_policy policy;
static tickgate_policy_info info;
static tickgate_limiter limiter;
static tickgate_keyed table;
static tickgate_decision decision;
static tickgate_status status;
static tickgate_stats stats;
static size_t length;

static void parse(const char *text) {
    OK(tickgate_policy_parse(&policy, text, TICKGATE_TOKEN_BUCKET));
    OK(tickgate_policy_describe(&policy, &info));
}

static void start_limiter(const char *text) {
    parse(text);
    size_t size = 8 * TICKGATE_LIMITER_WORDS(info.rule_words);
    OK(tickgate_limiter_init(&limiter, &policy, take(size), size));
}

static void start_table(const char *text, size_t keys, tickgate_on_full on_full) {
    parse(text);
    size_t size = 8 * TICKGATE_KEYED_WORDS(info.rule_words, keys);
    OK(tickgate_keyed_init(&table, &policy, take(size), size, on_full, 7));
}

static bool allow(const char *key, uint64_t cost, uint64_t now) {
    bool allowed;
    OK(tickgate_keyed_allow(&table, key, strlen(key), cost, now, &allowed));
    return allowed;
}

static void macros_give_the_room_that_is_needed(void) {
    static const struct { const char *text; size_t words; } cases[] = {
        {"9/s", TICKGATE_TOKEN_BUCKET_WORDS},
        {"9/s leaky_bucket", TICKGATE_LEAKY_BUCKET_WORDS},
        {"9/s fixed_window", TICKGATE_FIXED_WINDOW_WORDS},
        {"9 sixteen_letters_/s sliding_counter", TICKGATE_SLIDING_COUNTER_WORDS},
        {"9 sixteen_letters_/day fixed_window calendar", TICKGATE_FIXED_WINDOW_WORDS},
        {"9 sixteen_letters_/day fixed_window calendar lockout=1h", TICKGATE_EXTENDED_WINDOW_WORDS},
        {"19/s sliding_log", TICKGATE_SLIDING_LOG_WORDS(19)},
        {"99/s sliding_window strict slices=4 caps=9:9:9:9", TICKGATE_SLIDING_WINDOW_WORDS(4)},
    };
    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
        start_table(cases[index].text, 3, TICKGATE_ON_FULL_DENY);
        EQUAL(info.rule_words, cases[index].words);
        OK(tickgate_keyed_stats(&table, &stats));
        EQUAL(stats.capacity, 3);
        // Every entry of every key is in use.
        for (uint64_t now = 0; now <= SECOND; now += 50 * MILLISECOND) {
            for (char key = 'a'; key <= 'c'; key++) OK(tickgate_keyed_charge(&table, &key, 1, 1, now));
        }
        size_t size = TICKGATE_SNAPSHOT_SIZE(1, cases[index].words, 3);
        OK(tickgate_keyed_snapshot(&table, take(size), size, &length));
    }
}

#define LONGEST_RULE "; 1 sixteen_letters_/day fixed_window calendar lockout=1h"

static void the_longest_policy_fits_the_snapshot_size(void) {
    start_limiter("99 sixteen_letters_/24s sliding_window slices=24 caps=9:9:9:9:9:9:9:9:9:9:9:9:9:9:9:9:9:9:9:9:9:9:9:9"
                  LONGEST_RULE LONGEST_RULE LONGEST_RULE LONGEST_RULE LONGEST_RULE LONGEST_RULE LONGEST_RULE);
    for (uint64_t now = 0; now < 24 * SECOND; now += SECOND) OK(tickgate_limiter_charge(&limiter, 1, now));
    OK(tickgate_limiter_snapshot_length(&limiter, &length));
    EQUAL(TICKGATE_SNAPSHOT_SIZE(8, info.rule_words, 1) - length, 3);
}

static void a_policy_describes_its_rules(void) {
    tickgate_rule_info rule;
    parse("10/s sliding_log; 5k Sixteen_Letters_/month fixed_window calendar lockout=1h");
    OK(tickgate_policy_describe_rule(&policy, 0, &rule));
    tickgate_rule_info first = {10, SECOND, TICKGATE_SLIDING_LOG, 0, "requests"};
    EQUAL(memcmp(&rule, &first, sizeof rule), 0);
    OK(tickgate_policy_describe_rule(&policy, 1, &rule));
    tickgate_rule_info second = {5000, TICKGATE_MONTH, TICKGATE_FIXED_WINDOW, 0, "sixteen_letters_"};
    EQUAL(memcmp(&rule, &second, sizeof rule), 0);
}

static void a_lockout_survives_a_reset(void) {
    uint8_t saved[TICKGATE_SNAPSHOT_SIZE(1, TICKGATE_EXTENDED_WINDOW_WORDS, 1)];
    tickgate_extended_window pin;
    OK(tickgate_extended_window_init(&pin, 3, TICKGATE_MINUTE, 0, TICKGATE_DAY, 0, 0));
    OK(tickgate_extended_window_charge(&pin, 3, TICKGATE_WEEK));
    OK(tickgate_extended_window_snapshot(&pin, saved, sizeof saved, &length));

    start_limiter("3/min fixed_window lockout=1day");
    OK(tickgate_limiter_resume(&limiter, saved, length, TICKGATE_HOUR, 0));
    OK(tickgate_limiter_check(&limiter, 1, 0, &decision));
    EQUAL(decision.retry_after_ns, 23 * TICKGATE_HOUR);
}

static void a_lockout_survives_an_update(void) {
    uint8_t saved[TICKGATE_SNAPSHOT_SIZE(1, TICKGATE_EXTENDED_WINDOW_WORDS, 1)];
    tickgate_extended_window pin;
    OK(tickgate_extended_window_init(&pin, 3, TICKGATE_MINUTE, 0, TICKGATE_DAY, 0, 0));
    OK(tickgate_extended_window_charge(&pin, 3, TICKGATE_WEEK));
    OK(tickgate_extended_window_snapshot(&pin, saved, sizeof saved, &length));

    const uint64_t lockouts[] = {TICKGATE_DAY, SECOND};
    for (size_t index = 0; index < 2; index++) {
        OK(tickgate_extended_window_init(&pin, 10, TICKGATE_MINUTE, 0, lockouts[index], 0, 0));
        EQUAL(tickgate_extended_window_resume(&pin, saved, length, TICKGATE_HOUR, 0), TICKGATE_ERROR_SNAPSHOT_POLICY);
        OK(tickgate_extended_window_resume_carrying(&pin, saved, length, TICKGATE_HOUR, 0));
        OK(tickgate_extended_window_check(&pin, 1, 0, &decision));
        EQUAL(decision.retry_after_ns, 23 * TICKGATE_HOUR);
    }

    start_limiter("100/s");
    OK(tickgate_limiter_resume_carrying(&limiter, saved, length, TICKGATE_HOUR, 0));
    OK(tickgate_limiter_check(&limiter, 1, 0, &decision));
    EQUAL(decision.retry_after_ns, 23 * TICKGATE_HOUR);

    // An algorithm that cannot be locked says so.
    tickgate_token_bucket bucket;
    OK(tickgate_token_bucket_init(&bucket, 100, SECOND, 0));
    EQUAL(tickgate_token_bucket_restore_carrying(&bucket, saved, length), TICKGATE_ERROR_SNAPSHOT_NO_ROOM);
}

static void a_limiter_changes_its_policy_within_its_storage(void) {
    static tickgate_policy next;
    start_limiter("20/day");
    OK(tickgate_limiter_charge(&limiter, 20, 0));
    EQUAL(tickgate_limiter_set_policy(&limiter, &next, 0), TICKGATE_ERROR_UNINITIALIZED);
    EQUAL(tickgate_limiter_set_policy(&limiter, NULL, 0), TICKGATE_ERROR_NULL);
    EQUAL(tickgate_limiter_set_policy(&limiter, &policy, 0), TICKGATE_ERROR_POLICY_IN_USE);
    OK(tickgate_policy_parse(&next, "50/day sliding_counter", TICKGATE_TOKEN_BUCKET));
    EQUAL(tickgate_limiter_set_policy(&limiter, &next, TICKGATE_DAY), TICKGATE_ERROR_SIZE);
    OK(tickgate_policy_parse(&next, "50/day fixed_window", TICKGATE_TOKEN_BUCKET));
    EQUAL(tickgate_limiter_set_policy(&limiter, &next, UINT64_MAX), TICKGATE_ERROR_TIMESTAMP);
    OK(tickgate_limiter_set_policy(&limiter, &next, 0));
    // The old policy is free.
    memset(&policy, 0, sizeof policy);
    OK(tickgate_limiter_check(&limiter, 1, 0, &decision));
    EQUAL(decision.remaining, 29);
}

static void a_table_changes_its_policy_if_its_keys_fit(void) {
    static tickgate_policy next;
    start_table("2/s", 4, TICKGATE_ON_FULL_EVICT);
    EQUAL(allow("a", 1, 0) && allow("b", 2, 0) && allow("c", 2, 0) && allow("d", 2, 0), true);
    OK(tickgate_policy_parse(&next, "3/s; 9/min", TICKGATE_TOKEN_BUCKET));
    EQUAL(tickgate_keyed_set_policy(&table, &next, 0), TICKGATE_ERROR_SIZE);
    EQUAL(allow("b", 1, 0), false);

    // By now one key is idle, and the other three fit.
    OK(tickgate_keyed_set_policy(&table, &next, SECOND / 2));
    OK(tickgate_keyed_stats(&table, &stats));
    EQUAL(stats.capacity == 3 && stats.keys == 3 && stats.evictions == 0, true);
    EQUAL(allow("d", 3, SECOND / 2), false);
    EQUAL(allow("d", 2, SECOND / 2), true);
}

static void the_clock_wraps_without_drift(void) {
    tickgate_clock clock;
    uint64_t now = 0;
    OK(tickgate_clock_init(&clock, 32768, 24));
    for (uint32_t step = 1; step <= 32768; step++) OK(tickgate_clock_timestamp(&clock, step * 1001, &now));
    EQUAL(now, 1001 * SECOND);

    OK(tickgate_clock_init(&clock, 1000, 32));
    OK(tickgate_clock_timestamp(&clock, UINT32_MAX, &now));
    OK(tickgate_clock_timestamp(&clock, 4, &now));
    EQUAL(now, ((UINT64_C(1) << 32) + 4) * MILLISECOND);
}

static void a_decision_names_its_rule_and_reason(void) {
    size_t bytes;
    start_limiter("10/s; 100 bytes/min fixed_window");
    EQUAL(info.rule_count, 2);
    EQUAL(info.unit_count, 2);
    OK(tickgate_policy_unit_index(&policy, "Bytes", &bytes));
    EQUAL(bytes, 1);
    EQUAL(tickgate_limiter_check(&limiter, 1, 5, &decision), TICKGATE_ERROR_COST_COUNT);

    OK(tickgate_limiter_check_units(&limiter, (uint64_t[]){1, 60}, 2, 5, &decision));
    EQUAL(decision.reason, TICKGATE_REASON_NONE);
    EQUAL(decision.at_ns, 5);
    OK(tickgate_limiter_check_units(&limiter, (uint64_t[]){1, 60}, 2, 5, &decision));
    EQUAL(decision.reason, TICKGATE_REASON_LIMIT);
    EQUAL(decision.rule, 1);
    EQUAL(decision.at_ns, 0);
    OK(tickgate_limiter_check_units(&limiter, (uint64_t[]){11, 0}, 2, 5, &decision));
    EQUAL(decision.reason, TICKGATE_REASON_NEVER);

    OK(tickgate_limiter_block(&limiter, SECOND + 1, 5));
    OK(tickgate_limiter_peek_units(&limiter, (uint64_t[]){1, 1}, 2, 5, &decision));
    EQUAL(decision.reason, TICKGATE_REASON_CLOSED);
    OK(tickgate_limiter_status(&limiter, 1, 5, &status));
    tickgate_status expected = {100, TICKGATE_MINUTE, 60, 0, TICKGATE_MINUTE, SECOND + 1};
    EQUAL(memcmp(&status, &expected, sizeof status), 0);
}

static void windows_show_their_slices(void) {
    tickgate_sliding_window window;
    uint64_t storage[TICKGATE_SLIDING_WINDOW_WORDS(2)], counts[3];
    OK(tickgate_sliding_window_init(&window, 9, 2 * SECOND, 2, TICKGATE_STRICT, NULL, 0, storage, sizeof storage));
    OK(tickgate_sliding_window_charge(&window, 4, 0));
    OK(tickgate_sliding_window_slice_counts(&window, SECOND, counts, 3, &length));
    EQUAL(length, 3);
    EQUAL(memcmp(counts, (uint64_t[]){0, 4, 0}, sizeof counts), 0);
    OK(tickgate_sliding_window_status(&window, SECOND, &status));
    tickgate_status expected = {9, 2 * SECOND, 4, 5, 2 * SECOND, 0};
    EQUAL(memcmp(&status, &expected, sizeof status), 0);

    start_table("9/s; 9/3s sliding_window slices=3", 2, TICKGATE_ON_FULL_DENY);
    EQUAL(allow("a", 7, 0), true);
    OK(tickgate_keyed_slice_counts(&table, "a", 1, 1, 2 * SECOND, counts, 3, &length));
    EQUAL(memcmp(counts, (uint64_t[]){7, 0, 0}, sizeof counts), 0);
    OK(tickgate_keyed_status(&table, "a", 1, 1, 2 * SECOND, &status));
    EQUAL(status.used, 7);
}

static void a_full_table_denies_or_evicts(void) {
    const char *long_key = "a key far longer than the sixteen bytes that hold it";
    start_table("2/s", 2, TICKGATE_ON_FULL_DENY);
    EQUAL(allow(long_key, 2, 0), true);
    OK(tickgate_keyed_charge(&table, NULL, 0, 2, 0));
    EQUAL(allow("", 1, 0), false);
    OK(tickgate_keyed_check(&table, "new", 3, 1, 0, &decision));
    EQUAL(decision.reason, TICKGATE_REASON_FULL);
    EQUAL(tickgate_keyed_block(&table, "new", 3, SECOND, 0), TICKGATE_ERROR_FULL);
    EQUAL(allow("new", 1, SECOND), true);
    OK(tickgate_keyed_stats(&table, &stats));
    EQUAL(stats.admissions, 2);
    EQUAL(stats.denials, 2);
    EQUAL(stats.refusals, 2);

    start_table("2/s", 2, TICKGATE_ON_FULL_EVICT);
    EQUAL(allow(long_key, 2, 0) && allow("b", 1, 0) && allow("c", 1, 0), true);
    EQUAL(allow(long_key, 1, 0), false);
    OK(tickgate_keyed_stats(&table, &stats));
    EQUAL(stats.keys, 2);
    EQUAL(stats.evictions, 1);
}

static void a_table_of_buckets_holds_its_keys_then_denies_or_evicts(void) {
    tickgate_token_bucket_table peers;
    uint64_t evictions;
    size_t size = 8 * TICKGATE_TABLE_WORDS(TICKGATE_TOKEN_BUCKET_WORDS, 16);
    for (int evicts = 0; evicts <= 1; evicts++) {
        tickgate_on_full on_full = evicts ? TICKGATE_ON_FULL_EVICT : TICKGATE_ON_FULL_DENY;
        OK(tickgate_token_bucket_table_init(&peers, 1, SECOND, 3, take(size), size, on_full));
        // The keys differ only in their high halves.
        for (uint64_t peer = 0; peer < 16; peer++) {
            bool allowed = false;
            OK(tickgate_token_bucket_table_allow(&peers, peer << 60, peer == 9 ? 2 : 3, 0, &allowed));
            EQUAL(allowed, true);
        }
        OK(tickgate_token_bucket_table_check(&peers, UINT64_MAX, 1, 0, &decision));
        EQUAL(decision.reason, evicts ? TICKGATE_REASON_NONE : TICKGATE_REASON_FULL);
        EQUAL(decision.retry_after_ns, evicts ? 0 : 2 * SECOND);
        OK(tickgate_token_bucket_table_peek(&peers, 0, 1, 0, &decision));
        EQUAL(decision.retry_after_ns, SECOND);
        OK(tickgate_token_bucket_table_check(&peers, 1, 1, 2 * SECOND, &decision));
        EQUAL(decision.remaining, 2);
        OK(tickgate_token_bucket_table_evictions(&peers, &evictions));
        EQUAL(evictions, evicts);
    }
}

static void a_table_of_windows_locks_one_key_out(void) {
    tickgate_extended_window_table pins;
    size_t size = 8 * TICKGATE_TABLE_WORDS(TICKGATE_EXTENDED_WINDOW_WORDS, 2);
    OK(tickgate_extended_window_table_init(&pins, 3, SECOND, 0, TICKGATE_HOUR, 0, 0, take(size), size,
                                           TICKGATE_ON_FULL_DENY));
    for (uint64_t peer = 1; peer <= 2; peer++) OK(tickgate_extended_window_table_charge(&pins, peer, 3, 0));
    OK(tickgate_extended_window_table_refund(&pins, 2, 1, 0, 0));
    OK(tickgate_extended_window_table_check(&pins, 2, 1, TICKGATE_MINUTE, &decision));
    EQUAL(decision.remaining, 2);
    OK(tickgate_extended_window_table_check(&pins, 1, 1, TICKGATE_MINUTE, &decision));
    EQUAL(decision.retry_after_ns, 59 * TICKGATE_MINUTE);
    OK(tickgate_extended_window_table_reset(&pins, 1, TICKGATE_MINUTE));
    OK(tickgate_extended_window_table_check(&pins, 1, 3, TICKGATE_MINUTE, &decision));
    EQUAL(decision.allowed, true);
}

static void state_survives_deep_sleep(void) {
    uint8_t saved[TICKGATE_SNAPSHOT_SIZE(1, TICKGATE_TOKEN_BUCKET_WORDS, 2)];
    tickgate_token_bucket bucket;
    OK(tickgate_token_bucket_init(&bucket, 10, 10 * SECOND, 0));
    OK(tickgate_token_bucket_charge(&bucket, 10, TICKGATE_DAY));
    OK(tickgate_token_bucket_snapshot(&bucket, saved, sizeof saved, &length));

    OK(tickgate_token_bucket_init(&bucket, 10, 10 * SECOND, 0));
    OK(tickgate_token_bucket_resume(&bucket, saved, length, 3 * SECOND + 1, 0));
    OK(tickgate_token_bucket_check(&bucket, 4, 0, &decision));
    EQUAL(decision.remaining, 3);
    EQUAL(decision.retry_after_ns, SECOND - 1);

    // The same snapshot opens in a limiter with that one rule, and under any key.
    start_limiter("10/10s");
    OK(tickgate_limiter_resume(&limiter, saved, length, 2 * SECOND, 0));
    OK(tickgate_limiter_status(&limiter, 0, 0, &status));
    EQUAL(status.remaining, 2);
    start_table("10/10s", 2, TICKGATE_ON_FULL_DENY);
    OK(tickgate_keyed_restore_key(&table, "a", 1, saved, length));
    OK(tickgate_keyed_snapshot_key(&table, "a", 1, saved, sizeof saved, &length));
    OK(tickgate_keyed_restore_key(&table, "b", 1, saved, length));

    OK(tickgate_keyed_snapshot(&table, saved, sizeof saved, &length));
    OK(tickgate_keyed_resume(&table, saved, length, SECOND, 0));
    EQUAL(allow("b", 2, 0), false);
    EQUAL(allow("b", 1, 0), true);
    OK(tickgate_keyed_resume(&table, saved, length, UINT64_MAX, 0));
    EQUAL(allow("a", 10, 0), true);
}

static void text_comes_with_a_default_and_an_offset(void) {
    static tickgate_policy other;
    bool equal;
    parse("5/s sliding_window");
    OK(tickgate_policy_parse(&other, "5/s", TICKGATE_SLIDING_WINDOW));
    OK(tickgate_policy_equals(&policy, &other, &equal));
    EQUAL(equal, true);
    OK(tickgate_policy_init(&other, &(tickgate_rule){.limit = 5, .period_ns = SECOND}, 1));
    OK(tickgate_policy_equals(&policy, &other, &equal));
    EQUAL(equal, false);

    OK(tickgate_policy_error_offset("5/s; 9/fortnight", TICKGATE_TOKEN_BUCKET, &length));
    EQUAL(length, 7);
    OK(tickgate_policy_error_offset("5/s", TICKGATE_TOKEN_BUCKET, &length));
    EQUAL(length, SIZE_MAX);
}

static tickgate_pool pool;

static bool acquire(tickgate_slot *slot, uint64_t now) {
    bool acquired;
    OK(tickgate_pool_try_acquire(&pool, 0, now, slot, &acquired));
    return acquired;
}

static void a_slot_is_freed_once(void) {
    tickgate_slot first, second, refused, copy;
    uint32_t limit, in_flight;
    OK(tickgate_pool_init(&pool, 0));
    EQUAL(acquire(&refused, 0), false);
    OK(tickgate_pool_init(&pool, 2));
    EQUAL(acquire(&first, 5 * SECOND) && acquire(&second, SECOND) && !acquire(&refused, 0), true);
    copy = first;
    EQUAL(tickgate_slot_release(&copy, TICKGATE_OUTCOME_OK, 0), TICKGATE_ERROR_NO_SLOT);
    EQUAL(tickgate_slot_release(&refused, TICKGATE_OUTCOME_OK, 0), TICKGATE_ERROR_NO_SLOT);
    OK(tickgate_slot_release(&first, TICKGATE_OUTCOME_OK, 0));
    EQUAL(tickgate_slot_release(&first, TICKGATE_OUTCOME_OK, 0), TICKGATE_ERROR_NO_SLOT);
    {
        __attribute__((cleanup(tickgate_slot_drop))) tickgate_slot scoped = {{0}};
        EQUAL(acquire(&scoped, 0) && !acquire(&refused, 0), true);
    }
    OK(tickgate_pool_status(&pool, &limit, &in_flight));
    EQUAL(limit == 2 && in_flight == 1, true);
}

static void an_automatic_limit_falls_when_work_times_out(void) {
    tickgate_slot slot;
    uint32_t at_first, limit, in_flight;
    OK(tickgate_pool_init_auto(&pool, 3, 100));
    OK(tickgate_pool_status(&pool, &at_first, &in_flight));
    for (uint64_t now = 0; now < 1000 * SECOND; now += SECOND) {
        EQUAL(acquire(&slot, now), true);
        OK(tickgate_slot_release(&slot, TICKGATE_OUTCOME_OVERLOADED, now + SECOND));
    }
    OK(tickgate_pool_status(&pool, &limit, &in_flight));
    EQUAL(limit >= 3 && 2 * limit < at_first, true);
}

static void results_and_the_version_are_text(void) {
    EQUAL(strcmp(tickgate_version(), TICKGATE_VERSION), 0);
    EQUAL(strcmp(tickgate_result_text(TICKGATE_ERROR_FULL), "the table is full"), 0);
    for (int result = -2; result < 100; result++) {
        bool known = result >= TICKGATE_OK && result <= TICKGATE_ERROR_NO_SLOT;
        EQUAL(strcmp(tickgate_result_text(result), "unknown result") != 0, known);
    }
}

int main(void) {
    macros_give_the_room_that_is_needed();
    the_longest_policy_fits_the_snapshot_size();
    a_policy_describes_its_rules();
    a_lockout_survives_a_reset();
    a_lockout_survives_an_update();
    a_limiter_changes_its_policy_within_its_storage();
    a_table_changes_its_policy_if_its_keys_fit();
    the_clock_wraps_without_drift();
    a_decision_names_its_rule_and_reason();
    windows_show_their_slices();
    a_full_table_denies_or_evicts();
    a_table_of_buckets_holds_its_keys_then_denies_or_evicts();
    a_table_of_windows_locks_one_key_out();
    state_survives_deep_sleep();
    text_comes_with_a_default_and_an_offset();
    a_slot_is_freed_once();
    an_automatic_limit_falls_when_work_times_out();
    results_and_the_version_are_text();
    release_all();
    return 0;
}
