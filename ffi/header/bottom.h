// The build stops here if the compiler lays a type out differently from the library.
#define TICKGATE_LAYOUT(type, size, alignment)                                                    \
    struct type##_layout { char before; type value; };                                            \
    typedef char type##_has_the_wrong_layout[                                                     \
        sizeof(type) == (size) && offsetof(struct type##_layout, value) >= (alignment) &&         \
        offsetof(struct type##_layout, value) <= TICKGATE_ALIGNMENT ? 1 : -1]
// The ABI of 32-bit x86 alone aligns uint64_t to 4.
#ifdef __i386__
#define TICKGATE_WIDE_LAYOUT(type, size) TICKGATE_LAYOUT(type, size, 4)
#else
#define TICKGATE_WIDE_LAYOUT(type, size) TICKGATE_LAYOUT(type, size, TICKGATE_ALIGNMENT)
#endif
TICKGATE_LAYOUT(tickgate_result, 4, 4);
TICKGATE_LAYOUT(tickgate_reason, 4, 4);
TICKGATE_LAYOUT(tickgate_algorithm, 4, 4);
TICKGATE_LAYOUT(tickgate_on_full, 4, 4);
TICKGATE_LAYOUT(tickgate_outcome, 4, 4);
TICKGATE_LAYOUT(tickgate_policy_info, 16, 4);
TICKGATE_WIDE_LAYOUT(tickgate_decision, 48);
TICKGATE_WIDE_LAYOUT(tickgate_status, 48);
TICKGATE_WIDE_LAYOUT(tickgate_stats, 48);
TICKGATE_WIDE_LAYOUT(tickgate_rule, 48 + 2 * sizeof(void *));
TICKGATE_WIDE_LAYOUT(tickgate_extended_rule, 64 + 2 * sizeof(void *));
TICKGATE_WIDE_LAYOUT(tickgate_rule_info, 48);
TICKGATE_WIDE_LAYOUT(tickgate_clock, TICKGATE_CLOCK_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_token_bucket, TICKGATE_TOKEN_BUCKET_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_leaky_bucket, TICKGATE_LEAKY_BUCKET_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_fixed_window, TICKGATE_FIXED_WINDOW_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_sliding_window, TICKGATE_SLIDING_WINDOW_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_sliding_log, TICKGATE_SLIDING_LOG_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_sliding_counter, TICKGATE_SLIDING_COUNTER_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_extended_window, TICKGATE_EXTENDED_WINDOW_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_policy, TICKGATE_POLICY_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_limiter, TICKGATE_LIMITER_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_keyed, TICKGATE_KEYED_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_token_bucket_table, TICKGATE_TOKEN_BUCKET_TABLE_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_extended_window_table, TICKGATE_EXTENDED_WINDOW_TABLE_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_pool, TICKGATE_POOL_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_slot, TICKGATE_SLOT_SIZE);
#undef TICKGATE_WIDE_LAYOUT
#undef TICKGATE_LAYOUT

#endif  // TICKGATE_H
