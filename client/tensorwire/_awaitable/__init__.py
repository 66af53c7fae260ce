"""The awaitable forms of the calls that wait, which leave an asyncio event loop free.

Each runs its plain form in one of the session's threads, so the two cannot come to differ. Only
`drain` and `read_async`, which a program uses for every piece of work, need no thread of their own.
"""
