"""A training step and a forecast, against the same network in PyTorch."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from aceformer.compute.device import Device
from aceformer.compute.graph import named_views
from aceformer.compute.reference.attention import sampled_keys
from aceformer.compute.reference.engine import inference_key, training_keys
from aceformer.compute.reference.random import random_bits
from aceformer.model.network import PAPER
from benchmarks.ceiling import step_at_ceiling
from benchmarks.timing import Contender, OwnProcess, against_best, interleaved, repeating
from benchmarks.torch_network import Inputs, TorchNetwork
from benchmarks.torch_variants import VARIANTS, Variant, graphed, place_for, queued
from benchmarks.workload import FORECAST_CASES, RATE, SHIPPED, TRAINING_CASES, Workload, training


def cases(device: Device, chosen: Collection[str] = (*TRAINING_CASES, *FORECAST_CASES)) -> Iterator[dict]:
    differences = check_twins(device)
    for case in chosen:
        if case in TRAINING_CASES:
            work = Workload(*TRAINING_CASES[case])
            engine, peer = work.engine(device), partial(torch_training, case)
            ours = {"ours": training(engine, work.config)}
            if place_for(device) == "cpu":  # a GPU's tensor cores pass the loop
                ours["ceiling"] = step_at_ceiling(engine, work.config.batch)
        else:
            work, peer = Workload(FORECAST_CASES[case], 1), partial(torch_forecast, case)
            ours = {"ours": repeating(partial(work.engine(device).infer, work.samples[:1]))}
        times = contest(device, ours, peer)
        ceiling = times.pop("ceiling", None)
        yield against_best(case, device.name, times) | {"ceiling_ms": ceiling} | differences


def contest(device: Device, ours: dict[str, Contender], make: Callable[..., Contender]) -> dict[str, float]:
    """On a GPU the fastest peer enters again under `max-autotune`, which takes too long to give to all."""
    place = place_for(device)
    variants = {each.name(place): each for each in VARIANTS[place]}
    peers = {name: OwnProcess(make, each, place, torch.get_num_threads()) for name, each in variants.items()}
    if place == "cuda":
        times = interleaved(peers)
        tuned = replace(variants[min(times, key=times.__getitem__)], mode="max-autotune")
        peers[tuned.name(place)] = OwnProcess(make, tuned, place, torch.get_num_threads())
    return interleaved(ours | peers)


def check_twins(device: Device) -> dict[str, float]:
    """From the same weights and sampled keys, without dropout, both sides give the same outputs and gradients."""
    differences, place = {"output_difference": 0.0, "gradient_difference": 0.0}, place_for(device)
    for work in (Workload(replace(PAPER, dropout=0), 8), Workload(SHIPPED, 8)):
        work.config = replace(work.config, mixed_precision=False)
        engine, batch, inputs = work.engine(device), np.arange(8), _inputs(work, work.samples[:8], place)
        results = engine.infer(work.samples[batch]), engine.gradient(batch)[1]
        for variant in (Variant(fused_attention=True), Variant(fused_attention=False, hashed=True)):
            network = TorchNetwork(work, variant).to(place)
            output = network(inputs, _sampled(work, inference_key(0)[None], place)).detach().mT
            network.loss(inputs, torch.arange(8), _sampled(work, training_keys(0, 0, 8), place)).backward()
            gradient = torch.cat([network.twin_of(name, gradient=True).flatten() for name in work.network.weights])
            for name, ours, theirs in zip(differences, results, (output.cpu(), gradient.cpu()), strict=True):
                differences[name] = max(differences[name], float(np.linalg.norm(ours - theirs.numpy()) / theirs.norm()))
    assert max(differences.values()) < 1e-4, f"the two networks differ: {differences}"
    return differences


def torch_training(case: str, variant: Variant, place: str, threads: int) -> Contender:
    torch.set_num_threads(threads)
    work = Workload(*TRAINING_CASES[case])
    network = TorchNetwork(work, variant).to(place)
    parameters, loss = list(network.parameters()), variant.compile(network.loss, place)
    optimiser = torch.optim.AdamW(parameters, RATE, fused=True, capturable=place == "cuda")
    samples = _inputs(work, work.samples, place)

    def step() -> None:
        batch = torch.randint(len(work.samples), (work.config.batch,), device=place)
        optimiser.zero_grad()
        loss(samples, batch).backward()
        torch.nn.utils.clip_grad_norm_(parameters, work.config.clip, foreach=True)
        optimiser.step()

    return queued(step, place)


def torch_forecast(case: str, variant: Variant, place: str, threads: int) -> Contender:
    torch.set_num_threads(threads)
    work = Workload(FORECAST_CASES[case], 1)
    network = variant.compile(TorchNetwork(work, variant).to(place).eval().requires_grad_(False), place)
    sampled, inputs = _sampled(work, inference_key(0)[None], place), _inputs(work, work.samples[:1], "cpu")
    if place == "cpu":
        return torch.inference_mode()(repeating(lambda: network(inputs, sampled).numpy()))
    array = torch.cat([x.flatten() for x in inputs.values()]).numpy()
    sample = torch.empty(array.shape, pin_memory=True)
    result = torch.empty(1, work.shape.horizon, work.network.output.rows, pin_memory=True)

    def forecast() -> None:
        parts = sample.to(place, non_blocking=True).split([x.numel() for x in inputs.values()])
        given = {name: part.view(inputs[name].shape) for name, part in zip(inputs, parts, strict=True)}
        result.copy_(network(given, sampled), non_blocking=True)

    replay = graphed(forecast, place)

    def on_gpu() -> np.ndarray:
        sample.numpy()[:] = array
        replay()
        torch.cuda.synchronize()
        return result.numpy().copy()

    return repeating(on_gpu)


def _inputs(work: Workload, samples: np.ndarray, place: str) -> Inputs:
    views = named_views(work.network.inputs, samples)
    return {name: torch.from_numpy(x).mT.contiguous().to(place) for name, x in views.items()}


def _sampled(work: Workload, keys: np.ndarray, place: str) -> torch.Tensor:
    shape = work.shape
    size = (shape.heads, shape.active_queries, shape.length)
    drawn = [sampled_keys(random_bits(keys, stage), *size) for stage in range(shape.stages)]
    return torch.from_numpy(np.stack(drawn)).to(place)
