"""The workloads of SGXGauge (Kumar, Panda and Sarangi, ISPASS 2022)."""
