"""What limiters on any store have in common. A limiter is a handle: a policy, and a link to its store."""
