"""Predicting what a job will cost in an enclave, by replaying its profile."""

from enclavelab.predict.prediction import predict
from enclavelab.profiles.replay import PricedServer, Replay, replay_batch

__all__ = ["PricedServer", "Replay", "predict", "replay_batch"]
