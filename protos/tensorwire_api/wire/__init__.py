"""The codecs and channels that both ends use."""
