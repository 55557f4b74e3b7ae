"""The kill switch, and the proof that it worked."""
