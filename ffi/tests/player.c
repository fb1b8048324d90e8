// Plays a script of core/tests/support/script.rs through the C API, and prints an answer a step.
//
// The answers come from a keyed table with a policy from text. Each key also has a shadow, which
// must agree: a tickgate_limiter with the policy from structs and, if that has one rule, the
// algorithm alone. Lines of `rule ALGORITHM LIMIT PERIOD BURST SLICES FLAGS LOCKOUT OFFSET STARTS UNIT
// {CAP}` before a policy give the structs. Every few steps, all state goes through a snapshot.
//
// A change of policy leaves the shadows behind. C has no `with_policy`, so a case is skipped from there.

#include "expect.h"

enum { MAX_SHADOWS = 8, MAX_SHADOW_WORDS = 4096, MAX_KEYS = 4096, MAX_CAPS = 24, SNAPSHOT_EVERY = 7 };

struct shadow {
    char key[64];
    tickgate_limiter limiter;
    // An algorithm alone cannot book or block, so it drops out at the first such step.
    bool has_alone;
    union {
        tickgate_token_bucket token_bucket;
        tickgate_leaky_bucket leaky_bucket;
        tickgate_fixed_window fixed_window;
        tickgate_sliding_window sliding_window;
        tickgate_sliding_log sliding_log;
        tickgate_sliding_counter sliding_counter;
        tickgate_extended_window extended_window;
    } alone;
};

struct step {
    const char *verb, *key;
    size_t key_size, cost_count;
    // `extra` is the longest wait, the time of the charge or the length of the block.
    uint64_t now, costs[TICKGATE_MAX_RULES], extra;
};

static tickgate_rule rules[TICKGATE_MAX_RULES];
static tickgate_extended_rule extended[TICKGATE_MAX_RULES];
static bool is_extended;
static char units[TICKGATE_MAX_RULES][17];
static uint64_t caps[TICKGATE_MAX_RULES][MAX_CAPS];
static size_t rules_given;

// A change needs the old policy and the new one at once.
static tickgate_policy parsed[2], *from_text = parsed, from_structs;
static tickgate_policy_info info;
static tickgate_keyed table;
static void *table_storage;
static size_t table_size;
static uint8_t buffer[1 << 17];
static struct shadow shadows[MAX_SHADOWS];
static size_t shadow_count, step_count;

#define ALONE_AS(type, verb, ...) tickgate_##type##_##verb(&shadow->alone.type, __VA_ARGS__)
#define ALONE(...)                                                                            \
    (is_extended                                     ? ALONE_AS(extended_window, __VA_ARGS__) \
     : rules[0].algorithm == TICKGATE_TOKEN_BUCKET   ? ALONE_AS(token_bucket, __VA_ARGS__)    \
     : rules[0].algorithm == TICKGATE_LEAKY_BUCKET   ? ALONE_AS(leaky_bucket, __VA_ARGS__)    \
     : rules[0].algorithm == TICKGATE_FIXED_WINDOW   ? ALONE_AS(fixed_window, __VA_ARGS__)    \
     : rules[0].algorithm == TICKGATE_SLIDING_WINDOW ? ALONE_AS(sliding_window, __VA_ARGS__)  \
     : rules[0].algorithm == TICKGATE_SLIDING_LOG    ? ALONE_AS(sliding_log, __VA_ARGS__)     \
                                                     : ALONE_AS(sliding_counter, __VA_ARGS__))

// Uses the plain call for one cost, and the `_units` call for several.
#define COSTED(name, self, ...)                                       \
    (step->cost_count == 1 ? name(self, step->costs[0], __VA_ARGS__) \
                           : name##_units(self, step->costs, step->cost_count, __VA_ARGS__))
#define TABLE_AND_KEY &table, step->key, step->key_size
#define KEYED(verb, ...) COSTED(tickgate_keyed_##verb, TABLE_AND_KEY, __VA_ARGS__)
#define LIMITER(verb, ...) COSTED(tickgate_limiter_##verb, &shadow->limiter, __VA_ARGS__)

static bool is(const char *word, const char *name) { return strcmp(word, name) == 0; }

// Takes the text up to `separator` off the front of `*rest`.
static char *cut(char **rest, char separator) {
    char *first = *rest;
    while (**rest && **rest != separator) ++*rest;
    if (**rest) *(*rest)++ = '\0';
    return first;
}

static bool read_number(const char *word, uint64_t *number) {
    *number = 0;
    do {
        if (*word < '0' || *word > '9' || __builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, *word - '0', number)) {
            return false;
        }
    } while (*++word);
    return true;
}

static uint64_t next_number(char **rest) {
    uint64_t number;
    EQUAL(read_number(cut(rest, ' '), &number), true);
    return number;
}

static void add_rule(char *rest) {
    tickgate_rule rule = {.unit = units[rules_given], .caps = caps[rules_given]};
    rule.algorithm = (tickgate_algorithm)next_number(&rest);
    rule.limit = next_number(&rest);
    rule.period_ns = next_number(&rest);
    rule.burst = next_number(&rest);
    rule.slices = (uint32_t)next_number(&rest);
    rule.flags = (uint32_t)next_number(&rest);
    tickgate_extended_rule *more = &extended[rules_given];
    more->lockout_ns = next_number(&rest);
    bool is_behind = *rest == '-';
    rest += is_behind;
    more->offset_minutes = (is_behind ? -1 : 1) * (int32_t)next_number(&rest);
    more->start_day = (uint32_t)next_number(&rest);
    is_extended = (rules_given > 0 && is_extended) || more->lockout_ns || rule.flags == TICKGATE_CALENDAR;
    const char *unit = cut(&rest, ' ');
    memcpy(units[rules_given], unit, strlen(unit) + 1);
    while (*rest) caps[rules_given][rule.cap_count++] = next_number(&rest);
    rules[rules_given++] = more->rule = rule;
}

static tickgate_result start_alone(struct shadow *shadow) {
    const tickgate_rule *rule = rules;
    size_t size = info.rule_words * sizeof(uint64_t);
    if (is_extended) {
        return ALONE_AS(extended_window, init, rule->limit, rule->period_ns, rule->flags, extended->lockout_ns,
                        extended->offset_minutes, extended->start_day);
    }
    switch (rule->algorithm) {
    case TICKGATE_TOKEN_BUCKET: return ALONE_AS(token_bucket, init, rule->limit, rule->period_ns, rule->burst);
    case TICKGATE_LEAKY_BUCKET: return ALONE_AS(leaky_bucket, init, rule->limit, rule->period_ns);
    case TICKGATE_FIXED_WINDOW: return ALONE_AS(fixed_window, init, rule->limit, rule->period_ns, rule->flags);
    case TICKGATE_SLIDING_LOG: return ALONE_AS(sliding_log, init, rule->limit, rule->period_ns, take(size), size);
    case TICKGATE_SLIDING_COUNTER: return ALONE_AS(sliding_counter, init, rule->limit, rule->period_ns);
    default:
        return ALONE_AS(sliding_window, init, rule->limit, rule->period_ns, rule->slices, rule->flags, rule->caps,
                        rule->cap_count, take(size), size);
    }
}

static bool start_policy(const char *text) {
    size_t rule_count = rules_given;
    rules_given = shadow_count = 0;
    memset(&table, 0, sizeof table);
    release_all();
    if (tickgate_policy_parse(from_text, text, TICKGATE_TOKEN_BUCKET) != TICKGATE_OK) return false;

    bool equal = false;
    OK(tickgate_policy_init_extended(&from_structs, extended, rule_count));
    OK(tickgate_policy_equals(from_text, &from_structs, &equal));
    EQUAL(equal, true);
    if (!is_extended) OK(tickgate_policy_init(&from_structs, rules, rule_count));
    OK(tickgate_policy_equals(from_text, &from_structs, &equal));
    EQUAL(equal, true);

    OK(tickgate_policy_describe(from_text, &info));
    size_t key_size = sizeof(uint64_t) * TICKGATE_KEYED_WORDS(info.rule_words, 1);
    size_t size = table_budget / key_size < MAX_KEYS ? table_budget : MAX_KEYS * key_size;
    table_storage = take(table_size = size);
    OK(tickgate_keyed_init(&table, from_text, table_storage, size, TICKGATE_ON_FULL_DENY, step_count));

    size = sizeof(uint64_t) * TICKGATE_LIMITER_WORDS(info.rule_words);
    for (; info.rule_words <= MAX_SHADOW_WORDS && shadow_count < MAX_SHADOWS; shadow_count++) {
        struct shadow *shadow = &shadows[shadow_count];
        shadow->key[0] = '\0';
        shadow->has_alone = rule_count == 1;
        OK(tickgate_limiter_init(&shadow->limiter, &from_structs, take(size), size));
        if (shadow->has_alone) OK(start_alone(shadow));
    }
    return true;
}

static bool change_policy(const char *text, bool by_snapshot) {
    tickgate_policy *next = from_text == parsed ? parsed + 1 : parsed;
    if (tickgate_policy_parse(next, text, TICKGATE_TOKEN_BUCKET) != TICKGATE_OK) return false;
    if (by_snapshot) {
        size_t length;
        OK(tickgate_keyed_snapshot(&table, buffer, sizeof buffer, &length));
        OK(tickgate_keyed_init(&table, next, table_storage, table_size, TICKGATE_ON_FULL_DENY, step_count));
        OK(tickgate_keyed_restore_carrying(&table, buffer, length));
    } else {
        OK(tickgate_keyed_set_policy(&table, next, 0));
    }
    from_text = next;
    shadow_count = 0;
    OK(tickgate_policy_describe(from_text, &info));
    return true;
}

static const char *compare(char *rest) {
    static tickgate_policy left, right;
    char *tab = rest + strlen(rest);
    while (tab > rest && *tab != '\t') tab--;
    *tab = '\0';
    bool equal = false;
    if (tickgate_policy_parse(&left, rest, TICKGATE_TOKEN_BUCKET) != TICKGATE_OK ||
        tickgate_policy_parse(&right, tab + 1, TICKGATE_TOKEN_BUCKET) != TICKGATE_OK) {
        return "error";
    }
    OK(tickgate_policy_equals(&left, &right, &equal));
    return equal ? "yes" : "no";
}

static bool read_costs(char *rest, struct step *step) {
    step->cost_count = 1;
    if (read_number(rest, step->costs)) return true;
    step->cost_count = info.unit_count;
    do {
        size_t index;
        if (tickgate_policy_unit_index(from_text, cut(&rest, ':'), &index) != TICKGATE_OK ||
            !read_number(cut(&rest, ','), &step->costs[index])) {
            return false;
        }
    } while (*rest);
    return true;
}

static bool read_step(char *rest, struct step *step) {
    if (!read_number(cut(&rest, ' '), &step->now)) return false;
    step->key = cut(&rest, ' ');
    step->key_size = strlen(step->key);
    if (!is(step->verb, "block") && !is(step->verb, "reset") && !read_costs(cut(&rest, ' '), step)) return false;
    return !*rest || read_number(rest, &step->extra);
}

static tickgate_result play_keyed(const struct step *step, tickgate_decision *decision) {
    if (is(step->verb, "check")) return KEYED(check, step->now, decision);
    if (is(step->verb, "peek")) return KEYED(peek, step->now, decision);
    if (is(step->verb, "reserve")) return KEYED(reserve, step->extra, step->now, decision);
    if (is(step->verb, "charge")) return KEYED(charge, step->now);
    if (is(step->verb, "refund")) return KEYED(refund, step->extra, step->now);
    if (is(step->verb, "block")) return tickgate_keyed_block(TABLE_AND_KEY, step->extra, step->now);
    if (is(step->verb, "reset")) return tickgate_keyed_reset(TABLE_AND_KEY, step->now);
    return TICKGATE_ERROR_OTHER;
}

// Plays a step on the limiter, and on the algorithm alone if it is still in.
#define BOTH(verb, ...)                                                        \
    do {                                                                       \
        OK(LIMITER(verb, __VA_ARGS__));                                        \
        agree();                                                               \
        if (shadow->has_alone) OK(ALONE(verb, step->costs[0], __VA_ARGS__));   \
        agree();                                                               \
    } while (0)
#define agree() EQUAL(memcmp(&got, expected, sizeof got), 0)

static void play_shadow(struct shadow *shadow, const struct step *step, const tickgate_decision *expected) {
    tickgate_decision got = *expected;
    if (is(step->verb, "check") && step_count % 2) {
        BOTH(allow, step->now, &got.allowed);
    } else if (is(step->verb, "check")) {
        BOTH(check, step->now, &got);
    } else if (is(step->verb, "peek")) {
        BOTH(peek, step->now, &got);
    } else if (is(step->verb, "charge")) {
        BOTH(charge, step->now);
    } else if (is(step->verb, "refund")) {
        BOTH(refund, step->extra, step->now);
    } else if (is(step->verb, "reserve")) {
        OK(LIMITER(reserve, step->extra, step->now, &got));
        agree();
        shadow->has_alone &= got.delay_ns == 0;
        if (shadow->has_alone && got.allowed) OK(ALONE(charge, step->costs[0], step->now));
    } else if (is(step->verb, "block")) {
        OK(tickgate_limiter_block(&shadow->limiter, step->extra, step->now));
        shadow->has_alone = false;
    } else {
        OK(tickgate_limiter_reset(&shadow->limiter, step->now));
        shadow->has_alone = info.rule_count == 1;
        if (shadow->has_alone) OK(ALONE(reset, step->now));
    }
}

static void play_shadows(const struct step *step, const tickgate_decision *expected) {
    static const uint64_t nothing[TICKGATE_MAX_RULES];
    bool played = step->key_size >= sizeof shadows->key;
    for (struct shadow *shadow = shadows; shadow < shadows + shadow_count; shadow++) {
        if (!played && (!shadow->key[0] || is(shadow->key, step->key))) {
            memcpy(shadow->key, step->key, step->key_size + 1);
            play_shadow(shadow, step, expected);
            played = true;
        }
        // A table has one time for all of its keys.
        if (is(step->verb, "peek")) continue;
        OK(tickgate_limiter_charge_units(&shadow->limiter, nothing, info.unit_count, step->now));
        if (info.rule_count == 1) OK(ALONE(charge, 0, step->now));
    }
}

static void go_through_snapshots(void) {
    size_t length;
    if (tickgate_keyed_snapshot(&table, buffer, sizeof buffer, &length) == TICKGATE_OK) {
        OK(tickgate_keyed_restore(&table, buffer, length));
    }
    size_t size = TICKGATE_SNAPSHOT_SIZE(info.rule_count, info.rule_words, 1);
    for (struct shadow *shadow = shadows; shadow < shadows + shadow_count && shadow->key[0]; shadow++) {
        OK(tickgate_limiter_snapshot(&shadow->limiter, buffer, size, &length));
        OK(tickgate_limiter_restore(&shadow->limiter, buffer, length));
        if (!shadow->has_alone) continue;
        OK(ALONE(snapshot, buffer, size, &length));
        OK(ALONE(restore, buffer, length));
    }
}

static void print_decision(const tickgate_decision *decision) {
    console_print(decision->allowed ? "yes " : "no ");
    console_print_number(decision->remaining);
    console_print(" ");
    if (decision->retry_after_ns == TICKGATE_NEVER) {
        console_print("never");
    } else {
        console_print_number(decision->allowed ? decision->delay_ns : decision->retry_after_ns);
    }
    console_print(" ");
    console_print_number(decision->reset_after_ns);
}

static void answer(const char *verb, char *rest) {
    struct step step = {.verb = verb};
    tickgate_decision decision = {0};
    static bool is_skipping;
    is_skipping = is(verb, "with_policy") || (is_skipping && !is(verb, "policy") && !is(verb, "same"));
    if (is_skipping) {
        console_print("skip");
    } else if (is(verb, "set_policy") || is(verb, "carry")) {
        console_print(change_policy(rest, is(verb, "carry")) ? "ok" : "error");
    } else if (is(verb, "same")) {
        console_print(compare(rest));
    } else if (is(verb, "policy")) {
        console_print(start_policy(rest) ? "ok" : "error");
    } else if (!read_step(rest, &step) || play_keyed(&step, &decision) != TICKGATE_OK) {
        console_print("error");
    } else {
        play_shadows(&step, &decision);
        if (++step_count % SNAPSHOT_EVERY == 0) go_through_snapshots();
        if (decision.allowed || decision.reason != TICKGATE_REASON_NONE) {
            print_decision(&decision);
        } else {
            console_print("ok");
        }
    }
    console_print("\n");
}

int main(void) {
    static char line[1 << 16];
    size_t length = 0;
    for (int byte; (byte = script_byte()) >= 0;) {
        EQUAL(length < sizeof line, true);
        line[length++] = byte == '\n' ? '\0' : (char)byte;
        if (byte != '\n') continue;
        char *rest = line;
        const char *verb = cut(&rest, ' ');
        if (is(verb, "rule")) {
            add_rule(rest);
        } else {
            answer(verb, rest);
        }
        length = 0;
    }
    release_all();
    return 0;
}
