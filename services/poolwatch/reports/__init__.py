"""Answers questions about stored state: findings, incidents and stories."""
