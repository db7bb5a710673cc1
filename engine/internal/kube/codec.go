package kube

import (
	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An Item carries an Object through client-go's watches and reflectors, which look only at its version.
type Item struct {
	metav1.PartialObjectMetadata
	Object *Object
}

func ItemOf(o *Object) *Item {
	item := &Item{Object: o}
	item.ResourceVersion = o.Version
	return item
}

func (i *Item) DeepCopyObject() runtime.Object { return ItemOf(i.Object) }

// itemCodecs decode a watch's events straight into Items. The dynamic client's decoder would scan each event eight
// times.
type itemCodecs struct {
	runtime.NegotiatedSerializer
	json runtime.SerializerInfo
}

func newItemCodecs(base runtime.NegotiatedSerializer) itemCodecs {
	json, _ := runtime.SerializerInfoForMediaType(base.SupportedMediaTypes(), runtime.ContentTypeJSON)
	stream := *json.StreamSerializer
	stream.Serializer = itemSerializer{stream.Serializer}
	json.Serializer, json.StreamSerializer = itemSerializer{json.Serializer}, &stream
	return itemCodecs{base, json}
}

func (c itemCodecs) SupportedMediaTypes() []runtime.SerializerInfo {
	return []runtime.SerializerInfo{c.json}
}

type itemSerializer struct{ runtime.Serializer }

func (s itemSerializer) Decode(data []byte, kind *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if event, ok := into.(*metav1.WatchEvent); ok {
		// The framer has already checked the text. It will reuse this memory, so the object is copied.
		event.Type = gjson.GetBytes(data, "type").Str
		event.Object.Raw = []byte(gjson.GetBytes(data, "object").Raw)
		return event, nil, nil
	}
	// client-go passes neither a kind nor a target only for the object inside an event. In an error event that object
	// is a Status.
	if kind == nil && into == nil {
		o, err := parseObject(data)
		if err != nil {
			return nil, nil, err
		}
		if o.APIVersion != "v1" || o.Key.Kind != "Status" {
			return ItemOf(o), nil, nil
		}
	}
	return s.Serializer.Decode(data, kind, into)
}
