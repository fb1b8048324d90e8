// C++ that links tickgate beside another Rust static library.

#include <tickgate.h>

extern "C" size_t neighbour_digits(uint64_t number);

int main() {
    tickgate_token_bucket bucket;
    tickgate_decision decision;
    bool works = tickgate_token_bucket_init(&bucket, 1000, TICKGATE_SECOND, 0) == TICKGATE_OK &&
                 tickgate_token_bucket_check(&bucket, 1, 0, &decision) == TICKGATE_OK &&
                 decision.reason == TICKGATE_REASON_NONE && neighbour_digits(decision.remaining) == 3;
    return works ? 0 : 1;
}
