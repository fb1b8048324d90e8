// Copies lines from input to output, and drops those whose first word has used up its limit.

#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tickgate.h>
#include <time.h>

#define KEYS 1000

static void must(tickgate_result result) {
    if (result == TICKGATE_OK) return;
    fprintf(stderr, "throttle: %s\n", tickgate_result_text(result));
    exit(1);
}

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * TICKGATE_SECOND + (uint64_t)now.tv_nsec;
}

static void parse(tickgate_policy *policy, const char *text) {
    tickgate_result result = tickgate_policy_parse(policy, text, TICKGATE_TOKEN_BUCKET);
    size_t offset;
    if (result != TICKGATE_OK && tickgate_policy_error_offset(text, TICKGATE_TOKEN_BUCKET, &offset) == TICKGATE_OK) {
        fprintf(stderr, "%s\n%*s^\n", text, (int)offset, "");
    }
    must(result);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: throttle POLICY, such as 5/minute\n");
        return 2;
    }
    tickgate_policy policy;
    tickgate_policy_info info;
    parse(&policy, argv[1]);
    must(tickgate_policy_describe(&policy, &info));

    tickgate_keyed limiter;
    size_t size = sizeof(uint64_t) * TICKGATE_KEYED_WORDS((size_t)info.rule_words, KEYS);
    void *storage = malloc(size);
    must(tickgate_keyed_init(&limiter, &policy, storage, size, TICKGATE_ON_FULL_EVICT, now_ns()));

    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        bool allowed = false;
        must(tickgate_keyed_allow(&limiter, line, strcspn(line, " \t\n"), 1, now_ns(), &allowed));
        if (allowed) {
            fputs(line, stdout);
            fflush(stdout);
        }
    }

    tickgate_stats stats;
    must(tickgate_keyed_stats(&limiter, &stats));
    fprintf(stderr, "dropped %" PRIu64 " lines\n", stats.denials);
    free(line);
    free(storage);
    return 0;
}
