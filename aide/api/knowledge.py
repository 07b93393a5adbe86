"""The REST API for documents and their chunks."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from aide.api.views import Json, Reading, command
from aide.core.models import Group, User
from aide.core.serializers import ByKey, Strict
from aide.knowledge import chunks, documents, incoming, visibility
from aide.knowledge.models import Chunk, Dataset, Document, Knowledge
from aide.sdk import Failure


class Readers(serializers.ListField):
    """The users or the groups among a document's readers, by name."""

    def __init__(self, model: Any, field: str, letter: str) -> None:
        self.model, self.field, self.letter = model, field, letter
        super().__init__(child=serializers.CharField(), required=False)

    def get_attribute(self, instance: Document) -> Any:
        ids = visibility.ids_in(instance.readers, self.letter)
        return self.model.objects.filter(pk__in=ids).values_list(self.field, flat=True) if ids else []

    def to_internal_value(self, data: Any) -> Any:
        names = super().to_internal_value(data)
        found = {getattr(row, self.field): row for row in self.model.objects.filter(**{f"{self.field}__in": names})}
        if unknown := [name for name in names if name not in found]:
            raise serializers.ValidationError(f"There is no '{unknown[0]}'.")
        return list(found.values())


class DocumentSerializer(Strict):
    knowledge = ByKey(read_only=True)
    dataset = ByKey(read_only=True)
    users = Readers(User, "username", "u")
    groups = Readers(Group, "key", "g")
    restricted = serializers.BooleanField(source="readers", read_only=True)

    class Meta:
        model = Document
        read_only_fields = ["id", "name", "status", "progress", "parser", "score", "warnings", "error", "updated_at"]
        fields = [*read_only_fields, "knowledge", "dataset", "restricted", "users", "groups", *Document.SETTINGS[1:]]
        validators: list[Any] = []

    def settings(self) -> dict[str, Any]:
        given = self.validated_data
        return {name: given[name] for name in ("users", "groups", *Document.SETTINGS[1:]) if name in given}


class UploadSerializer(DocumentSerializer):
    knowledge = ByKey(queryset=Knowledge.objects.all())
    dataset = serializers.CharField(default="")  # type: ignore[assignment]
    file = serializers.FileField(required=False)
    upload = serializers.CharField(required=False, help_text="From /api/document/upload/, in place of `file`.")
    name = serializers.CharField(default="", help_text="The file's name, with `upload`.")
    question = serializers.CharField(required=False)
    answer = serializers.CharField(required=False)

    class Meta(DocumentSerializer.Meta):
        fields = [*DocumentSerializer.Meta.fields, "file", "upload", "question", "answer"]
        read_only_fields = [name for name in DocumentSerializer.Meta.read_only_fields if name != "name"]
        fields.remove("enabled")  # a form that leaves a boolean out means false


class CopySerializer(serializers.Serializer):
    dataset = ByKey(queryset=Dataset.objects.all())


class Documents(mixins.DestroyModelMixin, Reading):
    model, serializer_class, parser_classes = Document, DocumentSerializer, [MultiPartParser, Json]
    filters = {"knowledge": "knowledge__key", "dataset": "dataset__key", "name": "name", "status": "status"}

    def get_serializer_class(self) -> Any:
        return UploadSerializer if self.action in ("create", "upload") else self.serializer_class

    def get_queryset(self) -> QuerySet:
        return documents.visible().select_related("knowledge", "dataset")

    def valid(self, **options: Any) -> Any:
        (serializer := self.get_serializer(data=self.request.data, **options)).is_valid(raise_exception=True)
        return serializer

    def create(self, request: Request) -> Response:
        """Queues a file, or a question with its answer. Poll the document until it is `ready` or `failed`."""
        given = (upload := self.valid()).validated_data
        dataset = given["knowledge"].dataset(given["dataset"])
        if len(request.FILES.getlist("file")) == 1:
            added = documents.add(dataset, given["file"].name, given["file"], **upload.settings())
        elif "upload" in given:
            added = incoming.add(dataset, given["name"], given["upload"], **upload.settings())
        elif "file" not in given and "question" in given and "answer" in given:
            added = documents.add_pair(dataset, given["question"], given["answer"], **upload.settings())
        else:
            raise Failure("Send one `file`, or a `question` and its `answer`.", status=422)
        added.knowledge, added.dataset = given["knowledge"], dataset
        return Response(DocumentSerializer(added).data, 202)

    @action(["POST"], detail=False)
    def upload(self, request: Request) -> Response:
        """Where files are kept in a bucket: gives a `url` and `fields` to post one with, and its `upload`."""
        given = self.valid().validated_data
        return Response(incoming.offer(given["knowledge"].dataset(given["dataset"])))

    def partial_update(self, request: Request, pk: str) -> Response:
        """Changes who finds it, and when."""
        document = self.get_object()
        fields = visibility.amended(document.readers, self.valid(partial=True).settings())
        documents.change(row := Document.objects.filter(pk=document.pk), **fields)
        return Response(DocumentSerializer(row.get()).data)

    def perform_destroy(self, instance: Any) -> None:
        documents.remove(Document.objects.filter(pk=instance.pk))

    @action(["GET"], detail=True)
    def file(self, request: Request, pk: str) -> HttpResponse:
        return documents.download(self.get_object())

    @command()
    def reprocess(self, request: Request, pk: str) -> Response:
        return Response(DocumentSerializer(documents.copy(document := self.get_object(), document.dataset)).data, 202)

    @action(["POST"], detail=True, serializer_class=CopySerializer)
    def copy(self, request: Request, pk: str) -> Response:
        return Response(
            DocumentSerializer(documents.copy(self.get_object(), self.valid().validated_data["dataset"])).data, 202
        )

    @command()
    def questions(self, request: Request, pk: str) -> Response:
        """Has the default chat model write questions for the chunks that have none."""
        chunks.ASK.enqueue(self.get_object().pk)
        return Response(status=202)


class ChunkSerializer(Strict):
    document = serializers.IntegerField(source="document_id", read_only=True)

    class Meta:
        model = Chunk
        read_only_fields = ["id", "position", "type", "heading", "page", "start", "end"]
        fields = [*read_only_fields, "document", "text", "questions", "enabled"]

    def update(self, instance: Chunk, validated_data: Any) -> Chunk:
        vars(instance).update(validated_data)
        chunks.save([instance], tuple(validated_data))
        return instance


class Chunks(mixins.UpdateModelMixin, Reading):
    model, serializer_class, filters = Chunk, ChunkSerializer, {"document": "document__id"}

    def get_queryset(self) -> QuerySet:
        return Chunk.objects.filter(visibility.readable("document__")).defer("terms")
