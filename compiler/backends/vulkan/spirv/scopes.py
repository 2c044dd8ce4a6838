"""The scopes and the memory semantics of barriers and atomics. An instruction takes each as the id of a constant."""

from enum import IntEnum, IntFlag

Scope = IntEnum("Scope", {"Device": 1, "Workgroup": 2, "Subgroup": 3})
Semantics = IntFlag("Semantics", {"AcquireRelease": 0x8, "UniformMemory": 0x40, "WorkgroupMemory": 0x100})
