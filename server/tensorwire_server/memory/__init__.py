"""Storages, their device copies, and who pays for them.

Everything here is guarded by the server's one `FairLock`, which the caller holds. Long copies
and kernels step out of it, under a claim on the storages that they use.
"""
