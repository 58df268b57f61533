"""Rules that weigh hypotheses about when the world changed, and to what."""
