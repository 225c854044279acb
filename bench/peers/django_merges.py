"""django-super-deduper on the pairs in the shop's tables, a commit each. Prints merges a second."""

import os
import sys
import time

import django
from django.conf import settings

PAIRS = int(sys.argv[1])

database = {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
settings.configure(DATABASES={"default": database}, INSTALLED_APPS=["django.contrib.contenttypes", "__main__"])
django.setup()

from django.db import models, transaction  # noqa: E402
from django_super_deduper.merge import MergedModelInstance  # noqa: E402


class Customer(models.Model):
    first_name, last_name, email, phone, job_title, password_hash = (models.TextField(null=True) for _ in range(6))
    created_at = models.DateTimeField()

    class Meta:
        db_table = "customer"


class Order(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE)
    total = models.DecimalField(max_digits=10, decimal_places=2)

    class Meta:
        db_table = "orders"


class Note(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE)
    text = models.TextField()

    class Meta:
        db_table = "notes"


began = time.perf_counter()
for number in range(PAIRS):
    with transaction.atomic():
        survivor, absorbed = Customer.objects.filter(id__in=[2 * number + 1, 2 * number + 2]).order_by("id")
        MergedModelInstance.create(survivor, [absorbed], keep_old=False)
print(PAIRS / (time.perf_counter() - began))
