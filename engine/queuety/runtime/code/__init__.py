"""What code a step is and uses, as digests that tell later whether it has changed."""
