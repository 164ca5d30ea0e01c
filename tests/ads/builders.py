"""Ads as HTCondor's tools print them."""

import json

FITS = (
    "MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus && MY.Memory > 0 && "
    "TARGET.RequestMemory <= MY.Memory"
)
NOW = 1_700_000_000


def expr(text):
    return f"/Expr({text})/"


def printed(ads):
    text = json.dumps(ads, indent=2, ensure_ascii=False)
    return text.replace('"/Expr(', '"\\/Expr(').replace(')/"', ')\\/"')


def slot(machine="ep1", number=1, **attributes):
    return {
        "MyType": "Machine",
        "Name": f"slot{number}@{machine}",
        "Machine": machine,
        "SlotID": number,
        "State": "Unclaimed",
        "Cpus": 1,
        "Memory": 2048,
        "Disk": 1_000_000,
        "Start": True,
        "Requirements": expr("START"),
        "MyCurrentTime": NOW,
    } | attributes


def partitionable(machine="big", **attributes):
    totals = {"TotalSlotCpus": 8, "TotalSlotMemory": 32768, "TotalSlotDisk": 1_000_000.0}
    return (
        slot(machine, Cpus=8, Memory=32768, PartitionableSlot=True, **totals)
        | {"Requirements": expr("START && (WithinResourceLimits)")}
        | {"WithinResourceLimits": expr(FITS)}
        | attributes
    )


def job(requirements="TARGET.Memory >= RequestMemory", proc=0, **attributes):
    return {
        "MyType": "Job",
        "ClusterId": 7,
        "ProcId": proc,
        "GlobalJobId": f"AP1.example.org#7.{proc}#{NOW}",
        "JobStatus": 1,
        "JobUniverse": 5,
        "Owner": "alice",
        "RequestCpus": 1,
        "RequestMemory": 128,
        "Requirements": expr(requirements),
        "ServerTime": NOW + 5,
    } | attributes
